"""Scores with their provenance, as committed text files."""
