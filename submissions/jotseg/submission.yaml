name: JOTSeg
authors: [L. Wen, D. Du, Z. Lei, S. Z. Li, M.-H. Yang]
title: 'JOTS: Joint online tracking and segmentation'
venue: CVPR
date: 2015
supervision: semi-supervised
results:
  segtrack:
    masks: outputs/segtrack/jotseg
    reported:
      source: Video Object Segmentation Aggregation (ICME 2016), Table 1
      scores:
        pixel_error: {birdfall: 163, cheetah: 806, girl: 1904, monkeydog: 342, parachute: 275}
      averages: {pixel_error: 528}
