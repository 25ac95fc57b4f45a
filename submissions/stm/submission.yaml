name: STM
authors: [Seoung Wug Oh, Joon-Young Lee, Ning Xu, Seon Joo Kim]
title: Video Object Segmentation using Space-Time Memory Networks
venue: ICCV
date: 2019
code: https://github.com/seoungwugoh/STM
supervision: semi-supervised
results:
  davis-2016:
    masks: outputs/davis-2016/stm.zip
