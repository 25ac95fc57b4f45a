name: Consensus
training_data: 8 videos of DAVIS 2016 val
notes: >-
  Rates each input without the truth, then decides the disputed pixels. Its weights saw no video of
  this board.
results:
  segtrack:
    fusion:
      method: consensus
      inputs: [dagseg, fastseg, jotseg, keyseg, seamseg]
  taxi-in-garden:
    fusion:
      method: consensus
      inputs: [edge-matching, fuzzy-c-means, motion-clustering]
