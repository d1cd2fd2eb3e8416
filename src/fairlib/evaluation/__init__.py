"""Scores agents and models on cases of your own."""
