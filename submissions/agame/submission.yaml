name: AGAME
authors: [Joakim Johnander, Martin Danelljan, Emil Brissman, Fahad Shahbaz Khan, Michael Felsberg]
title: A Generative Appearance Model for End-to-end Video Object Segmentation
venue: CVPR
date: 2019
code: https://github.com/joakimjohnander/agame-vos
supervision: semi-supervised
results:
  davis-2016:
    masks: outputs/davis-2016/agame.zip
