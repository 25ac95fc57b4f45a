name: XMem
code: https://github.com/hkchengrex/XMem
supervision: semi-supervised
results:
  davis-2016:
    reported:
      source: hkchengrex/XMem docs/RESULTS.md
      scores: {jf: 0.915, j: 0.904, f: 0.927}
  davis-2017:
    reported:
      source: hkchengrex/XMem docs/RESULTS.md
      scores: {jf: 0.862, j: 0.829, f: 0.895}
  youtube-vos-2019:
    reported:
      source: hkchengrex/XMem docs/RESULTS.md
      scores: {g: 0.855}
