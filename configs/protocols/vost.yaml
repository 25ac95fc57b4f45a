description: >-
  Every frame but the first and the last, for the ids up to the first frame's highest. Other
  predicted ids are dropped. Void pixels are background.
skip_first: true
skip_last: true
objects: first-frame-range
start: video
void: background
ids: drop-unknown
columns: [j_last, j, j_last_recall, j_last_decay, j_recall, j_decay]
