"""Settings: what an owner may set, and where it is read from."""
