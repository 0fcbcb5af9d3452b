"""Several processes as one cache, joined by Valkey. Imported only when fleet.url is set."""
