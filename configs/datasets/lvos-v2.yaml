name: LVOS v2
description: >-
  The long validation videos, in a seen and an unseen group.
credit: Labelled by Hong et al. (2024).
download: >-
  Get it from https://github.com/LingyiHongfd/LVOS and see datasets/README.md.

truth: lvos-v2
frames: lvos-v2/valid/JPEGImages
split: val

protocol: lvos
columns: [jf, j, f, v, j_seen, j_unseen, f_seen, f_unseen]
