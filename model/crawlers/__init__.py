"""Who crawls the site, how much, and how much tomorrow."""
