"""Mask files in any container and encoding, decoded to the `Mask` type."""
