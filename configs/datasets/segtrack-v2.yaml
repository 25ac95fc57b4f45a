name: SegTrack v2
description: SegTrack's videos and eight more, some with several objects.
credit: Labelled by Li, Kim, Humayun, Tsai and Rehg (ICCV 2013).
download: Get SegTrack v2 from its authors and see datasets/README.md.

truth: segtrack-v2/GroundTruth
frames: segtrack-v2/JPEGImages

protocol: segtrack-v2
rank_by: j
columns: [j, f, pixel_error]
tracks: [semi-supervised, unsupervised]
publish: frames
