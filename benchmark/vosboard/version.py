"""The release, which records and sites cite."""

__version__ = "0.3.0"
