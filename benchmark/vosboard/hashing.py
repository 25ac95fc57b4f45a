"""SHA-256 digests of data and files, which serve as cache keys and in provenance."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any


def compute_digest(*parts: object) -> str:
    """Return the digest of JSON-serializable values and config models.

    Fields that have their default are omitted, so that adding an option changes no digest.
    """
    text = json.dumps(parts, default=_dump_config, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def compute_file_digest(path: Path) -> str:
    """Return the digest of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def compute_package_digest() -> str:
    """Return a digest that changes whenever vosboard's code, templates or styles do."""
    file_stats = []
    for directory, subdirectories, file_names in os.walk(os.path.dirname(__file__)):
        subdirectories[:] = sorted(set(subdirectories) - {"__pycache__", "presets"})
        for file_name in sorted(file_names):
            stat = os.stat(os.path.join(directory, file_name))
            file_stats.append((file_name, stat.st_size, stat.st_mtime_ns))
    return compute_digest(file_stats)


def _dump_config(config: Any) -> object:
    return config.model_dump(mode="json", exclude_defaults=True)
