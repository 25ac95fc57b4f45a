"""Turns a truth and its metadata into targets, and lines masks up with them."""
