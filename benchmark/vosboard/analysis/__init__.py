"""Scores to tables: aggregation, ranks, intervals and comparisons. It formats no number.

Only `leaderboard`, and the modules that import it, import pandas. `score` uses none of them.
"""
