name: KeySeg
authors: [Y. J. Lee, J. Kim, K. Grauman]
title: Key-segments for video object segmentation
venue: ICCV
date: 2011
supervision: unsupervised
results:
  segtrack:
    masks: outputs/segtrack/keyseg
    reported:
      source: Video Object Segmentation Aggregation (ICME 2016), Table 1
      scores:
        pixel_error: {birdfall: 288, cheetah: 905, girl: 1785, monkeydog: 521, parachute: 201}
      averages: {pixel_error: 592}
