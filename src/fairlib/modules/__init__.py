"""The modules: each is thin wiring over the other packages."""
