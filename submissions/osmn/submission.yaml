name: OSMN
authors: [L. Yang, Y. Wang, X. Xiong, J. Yang, A. K. Katsaggelos]
title: Efficient Video Object Segmentation via Network Modulation
venue: CVPR
date: 2018
code: https://github.com/linjieyangsc/video_seg
supervision: semi-supervised
results:
  davis-2016:
    masks: outputs/davis-2016/osmn.zip
