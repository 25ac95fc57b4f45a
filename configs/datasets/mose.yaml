name: MOSE v1
description: >-
  The validation videos, of crowded scenes in which objects disappear. Only the benchmark's server has
  their whole truth.
credit: Labelled by Ding et al. (2023).
download: >-
  Get it from https://github.com/henghuiding/MOSE-api and see datasets/README.md.

truth: mose
frames: mose/valid/JPEGImages
split: val

protocol: mose
