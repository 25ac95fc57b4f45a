name: MATNet
authors: [Tianfei Zhou, Shunzhou Wang, Yi Zhou, Yazhou Yao, Jianwu Li, Ling Shao]
title: Motion-Attentive Transition for Zero-Shot Video Object Segmentation
venue: AAAI
date: 2020
code: https://github.com/tfzhou/MATNet
supervision: unsupervised
results:
  davis-2016:
    masks: outputs/davis-2016/matnet.zip
