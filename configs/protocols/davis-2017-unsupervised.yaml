description: >-
  Every frame, for the objects of the first frame. Up to 20 proposals are matched to them once a
  sequence, on mean J&F, and spare ones cost nothing. Void pixels are cleared from both masks.
objects: first-frame
start: video
void: ignore
ids: match
max_proposals: 20
