name: DAVIS 2017
description: The 30 validation videos at 480p, with 61 objects, each given in the first frame.
credit: Labelled by Pont-Tuset et al. (2017).
download: >-
  Get https://data.vision.ee.ethz.ch/csergi/share/davis/DAVIS-2017-trainval-480p.zip and see
  datasets/README.md.

truth: davis-2017/Annotations/480p
frames: davis-2017/JPEGImages/480p
split: val

protocol: davis-2017
columns: [jf, j, j_recall, j_decay, f, f_recall, f_decay]
references: [empty, first-mask]
publish: frames
