"""The manual's SAM 2.1 example runs, and streams the score that its saved masks get."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import vosboard

EXAMPLE = Path(__file__).parents[1] / "docs" / "examples" / "sam2_video.py"

SCENE = """
protocol: plain
synthetic:
  drive:
    length: 3
    objects:
      - {width: 88, start: [225, 120], velocity: [-4, -1], colour: [206, 44, 40]}
      - {start: [105, 190], velocity: [4, -1]}
"""


@pytest.mark.slow
def test_streamed_scores_equal_those_of_saved_masks(tmp_path):
    pytest.importorskip("transformers", reason="needs docs/examples/requirements.txt")
    dataset, out = tmp_path / "drive.yaml", tmp_path / "masks"
    dataset.write_text(SCENE)
    process = subprocess.run(
        [sys.executable, EXAMPLE, dataset, out], capture_output=True, text=True, cwd=tmp_path
    )
    assert process.returncode == 0, process.stderr
    streamed = json.loads(process.stdout)
    assert streamed == vosboard.score(dataset, out, metrics=list(streamed))["masks"]
    assert streamed["j"] > 0.8
