"""HTTP's syntax, and responses and replies as values."""
