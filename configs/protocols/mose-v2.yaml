description: >-
  Every frame but the first and the last, for the objects in the metadata. J is smoothed by one
  pixel, and the tolerance of Ḟ shrinks for small objects.
loader: mose-v2
skip_first: true
skip_last: true
start: video
void: background
ids: drop-unknown
parameters: {j_smoothing: 1, f_radius: mose-v2}
columns: [jf_dot, j, f_dot, jf_disappear, jf_reappear, f, jf]
