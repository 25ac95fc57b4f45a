"""The Python API. Each command is a thin call into it."""
