"""Logs in, knowledge out."""
