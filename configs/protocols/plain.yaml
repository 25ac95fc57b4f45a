description: >-
  Every annotated frame and every id in the truth, each object from its first appearance.
  Void pixels are cleared from both masks.
skip_first: false
skip_last: false
objects: all
start: appearance
void: ignore
ids: same
