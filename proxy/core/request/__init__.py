"""A visitor's request, and what its fields tell."""
