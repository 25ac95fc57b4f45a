name: Altunbasak–Eren–Tekalp (M1)
authors: [Y. Altunbasak, P. Erhan Eren, A. Murat Tekalp]
title: Region-Based Parametric Motion Segmentation Using Color Information
date: 1998
results:
  taxi-in-garden:
    reported:
      source: Erdem and Sankur, Performance Evaluation Metrics for Object-Based Video Segmentation, Table
        1
      scores:
        dp_norm: {Taxi in the garden: 0.16, Hamburg Taxi: 0.72}
        ds_norm: {Taxi in the garden: 0.69, Hamburg Taxi: 0.83}
        dm_norm: {Taxi in the garden: 0.08, Hamburg Taxi: 0.15}
        cp: {Taxi in the garden: 0.31, Hamburg Taxi: 0.57}
