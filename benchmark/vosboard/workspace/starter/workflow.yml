# Checks submissions, and publishes the site to GitHub Pages.
#
# In the repository's settings:
# - set the variable VOSBOARD_PACKAGE to what pip installs vosboard from, such as git+URL@TAG;
# - set the source of Pages to "GitHub Actions";
# - require the `check` job, on a branch that is up to date, before merging.
name: leaderboard

on:
  # Unlike pull_request, this runs the base branch's workflow, which a submitter can't rewrite.
  # The pull request's files are only ever read as data.
  pull_request_target:
    types: [opened, reopened, synchronize, labeled, unlabeled]
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

env:
  PACKAGE: ${{ vars.VOSBOARD_PACKAGE }}

jobs:
  check:
    if: >-
      github.event_name == 'pull_request_target' &&
      !contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.pull_request.author_association)
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      - run: pip install "${PACKAGE:?Set the repository variable VOSBOARD_PACKAGE}"
      - name: Check the submission
        env:
          COMMIT: ${{ github.event.pull_request.head.sha }}
          # Only maintainers can add a label. It allows the commit that they saw when they added
          # it, and no later one: after another push, remove the label and add it again.
          UPDATE: ${{ github.event.action == 'labeled' && github.event.label.name == 'update' && '--update' || '--no-update' }}
        run: |
          git fetch --no-tags origin "$COMMIT"
          vosboard check-pr "$COMMIT" "$UPDATE"

  publish:
    if: github.event_name != 'pull_request_target'
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      - run: pip install "${PACKAGE:?Set the repository variable VOSBOARD_PACKAGE}"
      # Boards whose truth isn't on this runner are rendered from their committed records.
      - name: Build
        id: build
        run: vosboard build
      # One broken entry fails the job, but doesn't hold the others back.
      - uses: actions/upload-pages-artifact@v5
        if: ${{ !cancelled() && hashFiles('leaderboard/site/index.html') != '' }}
        with:
          path: leaderboard/site
      - uses: actions/deploy-pages@v5
        id: deploy
        if: ${{ !cancelled() && hashFiles('leaderboard/site/index.html') != '' }}
