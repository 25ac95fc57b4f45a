name: SAM 2.1 tiny (our run)
title: "SAM 2: Segment Anything in Images and Videos"
code: https://github.com/facebookresearch/sam2
supervision: semi-supervised
notes: >-
  Our own run of facebook/sam2.1-hiera-tiny, not its authors', from each video's first true mask.
  Made by docs/examples/sam2_video.py with transformers 5.27.1 and PyTorch 2.13.0, in float32 on a CPU.
results:
  # Each video's first mask repeats SegTrack's truth, so these masks stay out of the repository.
  segtrack:
    masks: outputs/segtrack/sam2.1-tiny-our-run
  taxi-in-garden:
    masks: taxi-in-garden.zip
