name: FastSeg
authors: [A. Papazoglou, V. Ferrari]
title: Fast object segmentation in unconstrained video
venue: ICCV
date: 2013
supervision: unsupervised
results:
  segtrack:
    masks: outputs/segtrack/fastseg
    reported:
      source: Video Object Segmentation Aggregation (ICME 2016), Table 1
      scores:
        pixel_error: {birdfall: 189, cheetah: 806, girl: 1698, monkeydog: 472, parachute: 221}
      averages: {pixel_error: 542}
