name: RANet
authors: [Ziqin Wang, Jun Xu, Li Liu, Fan Zhu, Ling Shao]
title: 'RANet: Ranking Attention Network for Fast Video Object Segmentation'
venue: ICCV
date: 2019
code: https://github.com/Storife/RANet/
supervision: semi-supervised
results:
  davis-2016:
    masks: outputs/davis-2016/ranet.zip
