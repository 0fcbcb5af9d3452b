"""Speculation rules for browsers."""
