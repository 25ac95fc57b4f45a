name: OSVOS
authors: [S. Caelles, K.K. Maninis, J. Pont-Tuset, L. Leal-Taixé, D. Cremers, L. Van Gool]
title: One-Shot Video Object Segmentation
venue: CVPR
date: 2017
paper: http://www.vision.ee.ethz.ch/~cvlsegmentation/osvos
supervision: semi-supervised
results:
  davis-2016:
    masks: outputs/davis-2016/osvos.zip
  davis-2017:
    masks: outputs/davis-2017/osvos.zip
