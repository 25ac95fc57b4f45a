name: Motion clustering (simplified)
supervision: semi-supervised
notes: Our own simplified method. It fits an affine motion to the optical flow of each object and of the
  background, and gives each small colour region to the motion that predicts it best.
results:
  taxi-in-garden:
    baseline: motion-clustering
