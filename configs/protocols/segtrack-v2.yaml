description: >-
  Every frame, for each object.
start: video
void: background
