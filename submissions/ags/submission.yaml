name: AGS
authors: [Wenguan Wang, Hongmei Song, Shuyang Zhao, Jianbing Shen, Sanyuan Zhao, Steven Chu Hong Hoi,
  Haibin Ling]
title: Learning Unsupervised Video Object Segmentation through Visual Attention
venue: CVPR
date: 2019
code: https://github.com/wenguanwang/AGS
supervision: unsupervised
results:
  davis-2016:
    masks: outputs/davis-2016/ags.zip
