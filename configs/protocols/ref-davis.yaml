description: >-
  DAVIS 2017's unsupervised rules on each of four annotators' folders, as ReferFormer scores them,
  and the mean of the four.
loader: ref-davis
objects: first-frame-range
start: video
void: ignore
ids: match
max_proposals: 20
rows_follow: estimate
average: groups
