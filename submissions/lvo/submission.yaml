name: LVO
authors: [P. Tokmakov, K. Alahari, C. Schmid]
title: Learning Video Object Segmentation with Visual Memory
venue: ICCV
date: 2017
paper: http://lear.inrialpes.fr/research/lvo/
supervision: unsupervised
results:
  davis-2016:
    masks: outputs/davis-2016/lvo.zip
