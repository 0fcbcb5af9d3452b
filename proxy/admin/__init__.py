"""The private listener: figures, the dashboard and purging."""
