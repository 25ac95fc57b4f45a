name: SAM 3
code: https://github.com/facebookresearch/sam3
supervision: semi-supervised
results:
  davis-2017:
    reported:
      source: facebookresearch/sam3 RELEASE_SAM3p1.md
      scores: {jf: 0.922}
  lvos-v2:
    reported:
      source: facebookresearch/sam3 RELEASE_SAM3p1.md
      scores: {jf: 0.885}
  mose:
    reported:
      source: facebookresearch/sam3 RELEASE_SAM3p1.md
      scores: {jf: 0.784}
  mose-v2:
    reported:
      source: facebookresearch/sam3 RELEASE_SAM3p1.md
      scores: {jf_dot: 0.603}
  sa-v-test:
    reported:
      source: facebookresearch/sam3 RELEASE_SAM3p1.md
      scores: {jf: 0.844}
  sa-v-val:
    reported:
      source: facebookresearch/sam3 RELEASE_SAM3p1.md
      scores: {jf: 0.835}
  youtube-vos-2019:
    reported:
      source: facebookresearch/sam3 RELEASE_SAM3p1.md
      scores: {g: 0.897}
