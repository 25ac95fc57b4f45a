"""A paper's qualitative figure, as a page or as an animation."""
