description: >-
  Every file of an object but its first and last, from where it first shows in the truth or the
  estimate. Objects may overlap, and others than the truth's are ignored.
loader: sa-v
skip_first: true
skip_last: true
start: appearance-in-either
void: object
ids: drop-unknown
packing: {masks: objects}
