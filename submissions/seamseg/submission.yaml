name: SeamSeg
authors: [S. Avinash Ramakanth, R. Venkatesh Babu]
title: 'SeamSeg: Video object segmentation using patch seams'
venue: CVPR
date: 2014
supervision: semi-supervised
results:
  segtrack:
    masks: outputs/segtrack/seamseg
    reported:
      source: Video Object Segmentation Aggregation (ICME 2016), Table 1
      scores:
        pixel_error: {birdfall: 186, cheetah: 535, girl: 761, monkeydog: 358, parachute: 249}
      averages: {pixel_error: 372}
