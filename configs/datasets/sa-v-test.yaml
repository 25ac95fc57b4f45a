name: SA-V test
description: >-
  The test videos, with objects and parts of objects annotated on every fourth frame.
credit: Labelled by Ravi et al. (2024).
download: >-
  Get it from https://github.com/facebookresearch/sam2/tree/main/sav_dataset and see datasets/README.md.

truth: sa-v/sav_test
frames: sa-v/sav_test/JPEGImages_24fps

protocol: sa-v
