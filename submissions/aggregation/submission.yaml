name: Aggregation
notes: >-
  Our implementation of the aggregation paper's graph cut over votes and colours. Its parameters
  were chosen on data that includes SegTrack.
results:
  segtrack:
    fusion:
      method: aggregation
      inputs: [dagseg, fastseg, jotseg, keyseg, seamseg]
  taxi-in-garden:
    fusion:
      method: aggregation
      inputs: [edge-matching, fuzzy-c-means, motion-clustering]
