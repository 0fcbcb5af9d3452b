"""The parts of keeping.py: a site that changes, the caches in front of it, and their promise."""
