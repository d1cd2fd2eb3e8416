"""Ways to show one history to a model, and to read one step back."""
