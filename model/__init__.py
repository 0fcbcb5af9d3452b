"""Logs in, a model out."""
