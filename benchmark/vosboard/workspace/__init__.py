"""A workspace's datasets, submissions, cached scores and committed records."""
