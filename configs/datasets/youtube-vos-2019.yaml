name: YouTube-VOS 2019
description: >-
  The validation videos, with objects of seen and of unseen categories.
credit: Labelled by Xu et al. (2018).
download: >-
  Get it from https://youtube-vos.org and see datasets/README.md.

truth: youtube-vos-2019
frames: youtube-vos-2019/valid/JPEGImages
split: val

protocol: youtube-vos
rank_by: g
columns: [g, j_seen, j_unseen, f_seen, f_unseen]
