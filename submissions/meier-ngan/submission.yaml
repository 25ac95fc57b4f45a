name: Meier–Ngan (M2)
authors: [T. Meier, K. N. Ngan]
title: Automatic Segmentation of Moving Objects for Video Object Plane Generation
date: 1998
results:
  taxi-in-garden:
    reported:
      source: Erdem and Sankur, Performance Evaluation Metrics for Object-Based Video Segmentation, Table
        1
      scores:
        dp_norm: {Taxi in the garden: 0.33, Hamburg Taxi: 0.41}
        ds_norm: {Taxi in the garden: 0.15, Hamburg Taxi: 0.98}
        dm_norm: {Taxi in the garden: 1, Hamburg Taxi: 1}
        cp: {Taxi in the garden: 0.49, Hamburg Taxi: 0.79}
