"""Reading access logs."""
