name: PReMVOS
authors: [J. Luiten, P. Voigtlaender, B. Leibe]
title: 'PReMVOS: Proposal-generation, Refinement and Merging for Video Object Segmentation'
venue: ACCV
date: 2018
code: https://github.com/JonathonLuiten/PReMVOS
supervision: semi-supervised
results:
  davis-2016:
    masks: outputs/davis-2016/premvos.zip
