"""Import paths that are public beside the top-level names."""
