title: Video object segmentation leaderboard
description: Every ranked score here is recomputed from the method's own masks.
package: .
boards: [davis-2016, davis-2017, segtrack, taxi-in-garden]
