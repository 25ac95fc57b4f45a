name: MOSEv2
description: >-
  The validation videos, with small, hidden and returning objects. Only the benchmark's server has
  their whole truth.
credit: Labelled by Ding et al. (2025).
download: >-
  Get it from https://github.com/henghuiding/MOSE-api and see datasets/README.md.

truth: mose-v2
frames: mose-v2/valid/JPEGImages
split: val

protocol: mose-v2
rank_by: jf_dot
columns: [jf_dot, j, f_dot, jf_disappear, jf_reappear, f, jf]
