"""Defining tools, finding them and running them."""
