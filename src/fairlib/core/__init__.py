"""Data, errors, events, settings and interfaces. Imports nothing else of fairlib."""
