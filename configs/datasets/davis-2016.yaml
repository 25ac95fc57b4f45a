name: DAVIS 2016
description: The 20 validation videos at 480p, with one foreground object each.
credit: Labelled by Perazzi et al. (CVPR 2016).
download: Get https://graphics.ethz.ch/Downloads/Data/Davis/DAVIS-data.zip and see datasets/README.md.

truth: davis-2016/Annotations/480p
frames: davis-2016/JPEGImages/480p
split: val
attributes: davis-2016/attributes.txt
attribute_names:
  AC: Appearance change
  BC: Background clutter
  CS: Camera shake
  DB: Dynamic background
  DEF: Deformation
  EA: Edge ambiguity
  FM: Fast motion
  HO: Heterogeneous object
  IO: Interacting objects
  LR: Low resolution
  MB: Motion blur
  OCC: Occlusion
  OV: Out of view
  SC: Shape complexity
  SV: Scale variation

protocol: davis-2016
columns: [jf, j, j_recall, j_decay, f, f_recall, f_decay]
tracks: [semi-supervised, unsupervised]
references: [empty, first-mask]
publish: frames
