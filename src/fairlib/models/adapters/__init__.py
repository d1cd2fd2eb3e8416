"""One adapter for each format that a provider speaks, and what they share."""
