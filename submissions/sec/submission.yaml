name: SeC
code: https://github.com/OpenIXCLab/SeC
supervision: semi-supervised
results:
  davis-2017:
    reported:
      source: OpenIXCLab/SeC README.md
      scores: {jf: 0.913}
  lvos-v2:
    reported:
      source: OpenIXCLab/SeC README.md
      scores: {jf: 0.865}
  mose:
    reported:
      source: OpenIXCLab/SeC README.md
      scores: {jf: 0.753}
  sa-v-test:
    reported:
      source: OpenIXCLab/SeC README.md
      scores: {jf: 0.817}
  sa-v-val:
    reported:
      source: OpenIXCLab/SeC README.md
      scores: {jf: 0.827}
  youtube-vos-2019:
    reported:
      source: OpenIXCLab/SeC README.md
      scores: {g: 0.886}
