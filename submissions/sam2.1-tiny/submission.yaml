name: SAM 2.1 tiny
code: https://github.com/facebookresearch/sam2
supervision: semi-supervised
results:
  lvos-v2:
    reported:
      source: facebookresearch/sam2 README.md
      scores: {jf: 0.773}
  mose:
    reported:
      source: facebookresearch/sam2 README.md
      scores: {jf: 0.718}
  sa-v-test:
    reported:
      source: facebookresearch/sam2 README.md
      scores: {jf: 0.765}
