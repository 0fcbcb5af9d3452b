"""What the state folder remembers of every log that it has read."""
