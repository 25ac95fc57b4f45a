name: SAM 2.1 large
code: https://github.com/facebookresearch/sam2
supervision: semi-supervised
results:
  lvos-v2:
    reported:
      source: facebookresearch/sam2 README.md
      scores: {jf: 0.806}
  mose:
    reported:
      source: facebookresearch/sam2 README.md
      scores: {jf: 0.746}
  sa-v-test:
    reported:
      source: facebookresearch/sam2 README.md
      scores: {jf: 0.795}
