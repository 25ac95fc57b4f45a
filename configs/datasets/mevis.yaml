name: MeViS
description: >-
  The valid_u split, whose truth is public. Each expression picks out objects by their motion.
credit: Labelled by Ding et al. (2023).
download: >-
  Get it from https://github.com/henghuiding/MeViS and see datasets/README.md.

truth: mevis
frames: mevis/valid_u/JPEGImages
split: valid_u

protocol: mevis
