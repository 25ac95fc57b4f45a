name: Ref-DAVIS17
description: >-
  DAVIS 2017's 30 validation videos, with four sets of phrases that describe the objects.
credit: Labelled by the authors of DAVIS, with phrases by Khoreva et al. (2018).
download: >-
  Get it from https://github.com/wjn922/ReferFormer and see datasets/README.md.

truth: davis-2017/Annotations_unsupervised/480p
frames: davis-2017/JPEGImages/480p
split: 2017/val

protocol: ref-davis
