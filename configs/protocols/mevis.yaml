description: >-
  Every expression on every frame, against the union of the objects that it refers to.
loader: mevis
start: video
void: background
packing: {masks: expressions}
