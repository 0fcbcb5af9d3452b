"""The demo: a slow sample site, its simulated traffic, and what warming makes of them."""
