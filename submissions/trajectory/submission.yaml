name: Trajectory-based
authors: [Thomas Brox, Jitendra Malik]
title: Object segmentation by long term analysis of point trajectories
venue: ECCV
date: 2010
results:
  segtrack:
    reported:
      source: Video Object Segmentation Aggregation (ICME 2016), Table 1
      scores:
        pixel_error: {birdfall: 217, cheetah: 890, girl: 3859, monkeydog: 284, parachute: 855}
      averages: {pixel_error: 868}
