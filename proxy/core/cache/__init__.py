"""What may be stored, and the store."""
