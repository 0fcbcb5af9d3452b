"""I/O: visitors' connections, the origin, the log and the trainer process."""
