name: Taxi in the garden
description: >-
  Generated scenes with exact truth: Erdem and Sankur's car on a flower bed, and four harder ones.
  Every entry is given the first frame's mask.

protocol: plain
rank_by: cp
columns: [cp, dp_norm, ds_norm, dm_norm, missed, j, f]
references: [empty, first-mask]
publish: pictures

synthetic:
  # Erdem and Sankur's scene: 352x240, 15 frames, a white car that moves (3, -1) a frame.
  taxi: {}
  turning:
    seed: 1
    length: 20
    objects:
      - {width: 84, start: [100, 150], velocity: [4.5, 0.8], angle: -28, turning: 2, scaling: 1.02}
  crossing:
    seed: 2
    length: 20
    objects:
      - {width: 88, start: [225, 166], velocity: [-4, -0.8], colour: [206, 44, 40]}
      - {start: [105, 190], velocity: [4.5, -1.2]}
  behind-tree:
    seed: 3
    length: 20
    objects:
      - {start: [110, 180], velocity: [4, -1]}
    occluders:
      - {x: 196, width: 26, speed: -2}
  noisy-pan:
    seed: 4
    length: 20
    pan: -1.5
    noise: 10
    objects:
      - {width: 84, start: [130, 190], velocity: [2.5, -1.5], colour: [244, 206, 48]}
