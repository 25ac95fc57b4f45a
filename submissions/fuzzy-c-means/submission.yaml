name: Fuzzy c-means (simplified)
supervision: semi-supervised
notes: Our own simplified method. It clusters pixels by colour, position and flow, and names the clusters
  from the previous mask.
results:
  taxi-in-garden:
    baseline: fuzzy-c-means
