name: Vote
notes: A pixel gets the id that more than half of the inputs give it.
results:
  segtrack:
    fusion:
      method: vote
      inputs: [dagseg, fastseg, jotseg, keyseg, seamseg]
  taxi-in-garden:
    fusion:
      method: vote
      inputs: [edge-matching, fuzzy-c-means, motion-clustering]
