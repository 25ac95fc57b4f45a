name: SegTrack
description: Five short, low-resolution videos with one moving object each. As is usual, penguin is left out.
credit: Labelled by Tsai, Flagg and Rehg (BMVC 2010).
download: Get SegTrack v1 from http://cpl.cc.gatech.edu/projects/SegTrack/ and see datasets/README.md.

truth: segtrack/{sequence}/ground-truth
frames: segtrack/{sequence}
sequences: [birdfall, cheetah, girl, monkeydog, parachute]
folders: {birdfall: birdfall2}

protocol: segtrack
rank_by: pixel_error
columns: [pixel_error, auc, j, f, cp]
tracks: [semi-supervised, unsupervised]
references: [empty, first-mask]
publish: frames
