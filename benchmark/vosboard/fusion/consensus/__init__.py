"""Learned fusion: weight the inputs without the truth, then classify the pixels they differ on."""
