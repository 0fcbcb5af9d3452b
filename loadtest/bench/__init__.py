"""The parts of speed.py and soak.py."""
