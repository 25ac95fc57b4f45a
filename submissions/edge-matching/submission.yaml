name: Edge-model matching (simplified)
supervision: semi-supervised
notes: Our own simplified method. It shifts the object's edges onto the next edge map, keeps those that
  moved with it, and fills them in.
results:
  taxi-in-garden:
    baseline: edge-matching
