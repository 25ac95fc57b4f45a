description: >-
  Every object on every frame that the truth annotates, without the ignored pixels. Where a video
  has an evaluation tag, only the tagged frames count.
loader: vots
start: video
void: ignore
columns: [quality, accuracy, robustness, nre, dre, adq]
packing: {folder: baseline, masks: vot}
