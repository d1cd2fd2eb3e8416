"""Stores for session logs."""
