description: >-
  As DAVIS 2017: every frame but the first and the last, for the objects of the first frame. That
  MOSE's server scores so is an assumption, since its code isn't public.
loader: split-folders
skip_first: true
skip_last: true
objects: first-frame
start: video
void: background
