"""Generated sequences with exact truth. The entry point is `generate.write_scene`."""

VERSION: int = 1
"""Increment it whenever a scene's pixels change, so that its data and scores become stale."""
