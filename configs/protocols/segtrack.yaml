description: >-
  Every frame, with one foreground object.
objects: foreground
start: video
void: background
