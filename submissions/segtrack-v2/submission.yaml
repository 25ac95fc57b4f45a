name: SegTrack v2
authors: [Fuxin Li, Taeyoung Kim, A. Humayun, D. Tsai, J. M. Rehg]
title: Video segmentation by tracking many figure-ground segments
venue: ICCV
date: 2013
results:
  segtrack:
    reported:
      source: Video Object Segmentation Aggregation (ICME 2016), Table 1
      scores:
        pixel_error: {birdfall: 242, cheetah: 1156, girl: 1573, monkeydog: 483, parachute: 328}
      averages: {pixel_error: 618}
