name: CINM
authors: [L. Bao, B. Wu, W. Liu]
title: 'CNN in MRF: Video Object Segmentation via Inference in a CNN-Based Higher-Order Spatio-Temporal
  MRF'
venue: CVPR
date: 2018
paper: https://arxiv.org/abs/1803.09453
supervision: semi-supervised
results:
  davis-2016:
    masks: outputs/davis-2016/cinm.zip
