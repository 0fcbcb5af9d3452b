"""The measurements of fleet.py."""
