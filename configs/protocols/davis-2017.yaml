description: >-
  Every frame but the first and the last, for the objects of the first frame, hidden or not.
  Void pixels are background.
skip_first: true
skip_last: true
objects: first-frame
start: video
void: background
