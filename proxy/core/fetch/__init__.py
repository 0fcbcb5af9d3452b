"""Requests on their way to the origin, and what becomes of the answers."""
