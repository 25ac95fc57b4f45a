"""Section 3.2 of "Video Object Segmentation Aggregation" (ICME 2016)."""
