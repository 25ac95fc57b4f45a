description: >-
  As plain, for a method that chooses its own ids: they are matched to the truth's objects once a
  video, on mean J&F, and spare ones cost nothing.
ids: match
max_proposals: 4096
