"""The loop, and the two ways to hold it: `Agent` and `SimpleAgent`."""
