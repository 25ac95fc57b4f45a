name: DAGSeg
authors: [D. Zhang, O. Javed, M. Shah]
title: Video object segmentation through spatially accurate and temporally dense extraction of primary
  object regions
venue: CVPR
date: 2013
supervision: unsupervised
results:
  segtrack:
    masks: outputs/segtrack/dagseg
    reported:
      source: Video Object Segmentation Aggregation (ICME 2016), Table 1
      scores:
        pixel_error: {birdfall: 155, cheetah: 633, girl: 1488, monkeydog: 365, parachute: 220}
      averages: {pixel_error: 452}
