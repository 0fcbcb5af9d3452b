"""The proxy: decisions, I/O and the admin listener."""
