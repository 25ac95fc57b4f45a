name: SIAMMASK
authors: [Qiang Wang, Li Zhang, Luca Bertinetto, Weiming Hu, Philip H.S. Torr]
title: 'Fast Online Object Tracking and Segmentation: A Unifying Approach'
venue: CVPR
date: 2019
paper: http://www.robots.ox.ac.uk/~qwang/SiamMask/
supervision: semi-supervised
results:
  davis-2016:
    masks: outputs/davis-2016/siammask.zip
