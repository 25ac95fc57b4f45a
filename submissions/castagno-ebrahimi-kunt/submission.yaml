name: Castagno–Ebrahimi–Kunt (M3)
authors: [R. Castagno, T. Ebrahimi, M. Kunt]
title: Video Segmentation Based on Multiple Features for Interactive Multimedia Applications
date: 1998
results:
  taxi-in-garden:
    reported:
      source: Erdem and Sankur, Performance Evaluation Metrics for Object-Based Video Segmentation, Table
        1
      scores:
        dp_norm: {Taxi in the garden: 1, Hamburg Taxi: 1}
        ds_norm: {Taxi in the garden: 1, Hamburg Taxi: 1}
        dm_norm: {Taxi in the garden: 0.1, Hamburg Taxi: 0.24}
        cp: {Taxi in the garden: 0.7, Hamburg Taxi: 0.74}
