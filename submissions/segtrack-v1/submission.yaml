name: SegTrack v1
authors: [David Tsai, Matthew Flagg, James M. Rehg]
title: Motion coherent tracking with multi-label MRF optimization
venue: BMVC
date: 2010
results:
  segtrack:
    reported:
      source: Video Object Segmentation Aggregation (ICME 2016), Table 1
      scores:
        pixel_error: {birdfall: 252, cheetah: 1142, girl: 1304, monkeydog: 563, parachute: 235}
      averages: {pixel_error: 594}
