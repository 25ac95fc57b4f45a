name: AnDiff
authors: [Zhao Yang, Qiang Wang, Luca Bertinetto, Weiming Hu, Song Bai, Philip H.S. Torr]
title: Anchor Diffusion for Unsupervised Video Object Segmentation
venue: ICCV
date: 2019
code: https://github.com/yz93/anchor-diff-VOS
supervision: unsupervised
results:
  davis-2016:
    masks: outputs/davis-2016/andiff.zip
