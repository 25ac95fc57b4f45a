title: {title}
# description: What this leaderboard is for.

# The Submit page tells entrants to clone this, and to `pip install` that.
# repository: https://github.com/OWNER/REPOSITORY
# package: git+https://github.com/OWNER/vosboard@TAG

# This sets only the order. Any other dataset that has a submission is published after these.
# To keep a board off the site, set `publish: none` in its dataset's file.
boards: [{board}]
