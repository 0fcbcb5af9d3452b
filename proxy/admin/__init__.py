"""The private listener: figures, purging and the dashboard."""
