"""forecache doctor: what the cache would make of a site, and the smallest safe change."""
