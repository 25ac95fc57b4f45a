name: FSEG
authors: [S. Jain, B. Xiong, K. Grauman]
title: 'FusionSeg: Learning to combine motion and appearance for fully automatic segmentation of generic
  objects in videos'
venue: CVPR
date: 2017
paper: http://vision.cs.utexas.edu/projects/fusionseg/
supervision: unsupervised
results:
  davis-2016:
    masks: outputs/davis-2016/fseg.zip
