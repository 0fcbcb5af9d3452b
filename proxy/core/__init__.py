"""Every decision the proxy makes. No sockets, no event loop, no clock."""
