"""Trains the networks of the consensus method. Inference never imports this package."""
