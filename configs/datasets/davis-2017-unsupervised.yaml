name: DAVIS 2017 unsupervised
description: The 30 validation videos at 480p, whose objects a method has to find by itself.
credit: Labelled by the authors of DAVIS.
download: >-
  Get https://data.vision.ee.ethz.ch/csergi/share/davis/DAVIS-2017-Unsupervised-trainval-480p.zip
  and see datasets/README.md.

truth: davis-2017/Annotations_unsupervised/480p
frames: davis-2017/JPEGImages/480p
split: val

protocol: davis-2017-unsupervised
columns: [jf, j, j_recall, j_decay, f, f_recall, f_decay]
publish: frames
