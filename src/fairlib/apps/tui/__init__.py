"""The full-screen interface for a terminal, on Textual."""
