"""What a site has been seen to tell apart, where it states no lifetime and sends no Vary."""
