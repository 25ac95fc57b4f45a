"""Fuses several methods' masks into one set of masks. Nothing in this package reads the truth."""

VERSION: int = 4
"""Incremented whenever the same inputs and settings would produce different masks."""
