"""Having pages ready before they are asked for."""
