"""Renders tables as a static site: HTML, figures and downloads. It computes no score."""
