"""One adapter for each kind of provider, and the table of their quirks."""
