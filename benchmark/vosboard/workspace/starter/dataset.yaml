# Found: {summary}.

# name: My dataset
# description: What the videos show.
# credit: Who made and labelled them.
# download: Where to get them.

# Paths are absolute, or relative to the data directory (datasets/, --data-dir or VOSBOARD_DATA).
{truth}
# Only fusion, the baselines and the site's pictures need the video frames.
{frames}
# A list in the ImageSets directory beside the truth. Without one, every sequence is scored.
{split}
# What pixel values mean is inferred. To state it: ids, nonzero or soft.
{reading}

# One of: {protocols}.
protocol: {protocol}
rank_by: {rank_by}
columns: [{columns}]
# metrics: [j_last]
# tracks: [semi-supervised, unsupervised]
# references: [empty, first-mask]

# What the repository and the site hold. Each level includes those above it.
{levels}
publish: {publish}
