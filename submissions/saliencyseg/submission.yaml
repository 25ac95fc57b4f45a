name: SaliencySeg
authors: [Wenguan Wang, Jianbing Shen, Fatih Porikli]
title: Saliency-aware geodesic video object segmentation
venue: CVPR
date: 2015
results:
  segtrack:
    reported:
      source: Video Object Segmentation Aggregation (ICME 2016), Table 1
      scores:
        pixel_error: {birdfall: 209, cheetah: 796, girl: 1040, monkeydog: 562, parachute: 207}
      averages: {pixel_error: 503}
