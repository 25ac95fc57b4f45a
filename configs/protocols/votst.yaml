description: >-
  VOTS's rules on its VOST-based set: only the frames with an evaluation tag count, without the
  ignored pixels.
loader: vots
start: video
void: ignore
columns: [quality, accuracy, robustness, nre, dre, adq]
packing: {folder: baseline, masks: vot}
