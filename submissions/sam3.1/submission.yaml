name: SAM 3.1
code: https://github.com/facebookresearch/sam3
supervision: semi-supervised
results:
  davis-2017:
    reported:
      source: facebookresearch/sam3 RELEASE_SAM3p1.md
      scores: {jf: 0.927}
  lvos-v2:
    reported:
      source: facebookresearch/sam3 RELEASE_SAM3p1.md
      scores: {jf: 0.892}
  mose:
    reported:
      source: facebookresearch/sam3 RELEASE_SAM3p1.md
      scores: {jf: 0.796}
  mose-v2:
    reported:
      source: facebookresearch/sam3 RELEASE_SAM3p1.md
      scores: {jf_dot: 0.623}
  sa-v-test:
    reported:
      source: facebookresearch/sam3 RELEASE_SAM3p1.md
      scores: {jf: 0.851}
  sa-v-val:
    reported:
      source: facebookresearch/sam3 RELEASE_SAM3p1.md
      scores: {jf: 0.838}
  youtube-vos-2019:
    reported:
      source: facebookresearch/sam3 RELEASE_SAM3p1.md
      scores: {g: 0.893}
