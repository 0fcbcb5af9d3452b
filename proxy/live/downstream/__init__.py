"""Visitors' connections."""
