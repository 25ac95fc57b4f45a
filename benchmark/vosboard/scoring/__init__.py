"""Scores masks under a protocol. `pipeline` is the path for files, and `evaluator` for arrays."""
