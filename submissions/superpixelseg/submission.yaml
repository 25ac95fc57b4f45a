name: SuperpixelSeg
authors: [Daniela Giordano, Francesca Murabito, Simone Palazzo, Concetto Spampinato]
title: Superpixel-based video object segmentation using perceptual organization and location prior
venue: CVPR
date: 2015
results:
  segtrack:
    reported:
      source: Video Object Segmentation Aggregation (ICME 2016), Table 1
      scores:
        pixel_error: {birdfall: 278, cheetah: 824, girl: 1029, monkeydog: 192, parachute: 251}
      averages: {pixel_error: 397}
