"""From log records to people's visits."""
