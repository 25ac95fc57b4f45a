name: PDB
authors: [H. Song, W. Wang, J. Shen, S. Zhao, K. M. Lam]
title: Pyramid Dilated Deeper ConvLSTM for Video Salient Object Detection
venue: ECCV
date: 2018
code: https://github.com/shenjianbing/PDB-ConvLSTM
supervision: unsupervised
results:
  davis-2016:
    masks: outputs/davis-2016/pdb.zip
