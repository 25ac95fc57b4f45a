name: EpO+
authors: [Muhammad Faisal, Ijaz Akhter, Mohsen Ali, Richard I. Hartley]
title: Exploiting Geometric Constraints on Dense Trajectories for Motion Saliency
venue: WACV
date: 2020
paper: http://im.itu.edu.pk/video-object-segmentation/
supervision: unsupervised
results:
  davis-2016:
    masks: outputs/davis-2016/epo+.zip
