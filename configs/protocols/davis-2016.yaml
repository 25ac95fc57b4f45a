description: >-
  Every frame but the first and the last, with one foreground object.
skip_first: true
skip_last: true
objects: foreground
start: video
void: background
