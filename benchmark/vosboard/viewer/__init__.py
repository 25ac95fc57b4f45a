"""Renders frames, masks and scores as overlays, for sequence pages, `view` and `figure`."""
