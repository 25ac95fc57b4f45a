description: >-
  Each object inside its range of frames, without the range's ends. Seen and unseen videos are
  averaged apart, and the two means count equally.
loader: lvos
void: background
ids: drop-unknown
average: groups
columns: [jf, j, f, v, j_seen, j_unseen, f_seen, f_unseen]
packing: {folder: Annotations}
