name: DINO
code: https://github.com/eminorhan/dino
supervision: semi-supervised
notes: Label propagation on DINO features. The checkpoint is unknown.
results:
  davis-2017:
    masks: outputs/davis-2017/dino.zip
