"""A project that an agent works on: its files, their history, and commands run in it."""
