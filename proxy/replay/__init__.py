"""Playing an access log through the engine, to see what a site would gain."""
