description: >-
  Each object on its own frames but the first, with F at a short side of 360. G counts seen and
  unseen categories equally. These rules are second-hand: the official scorer was not run.
loader: youtube-vos
start: after-appearance
void: background
parameters: {f_short_side: 360}
columns: [g, j_seen, j_unseen, f_seen, f_unseen]
packing: {folder: Annotations}
