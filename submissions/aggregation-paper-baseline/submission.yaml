name: Vote of six methods
title: Video Object Segmentation Aggregation
venue: ICME
date: 2016
notes: The row "Baseline" in the paper.
results:
  segtrack:
    reported:
      source: Video Object Segmentation Aggregation (ICME 2016), Table 1
      scores:
        pixel_error: {birdfall: 173, cheetah: 535, girl: 1408, monkeydog: 316, parachute: 215}
      averages: {pixel_error: 414}
