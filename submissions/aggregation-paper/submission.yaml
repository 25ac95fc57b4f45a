name: Aggregation of six methods
title: Video Object Segmentation Aggregation
venue: ICME
date: 2016
notes: The row "Ours" in the paper.
results:
  segtrack:
    reported:
      source: Video Object Segmentation Aggregation (ICME 2016), Table 1
      scores:
        pixel_error: {birdfall: 153, cheetah: 458, girl: 1105, monkeydog: 264, parachute: 180}
      averages: {pixel_error: 342}
