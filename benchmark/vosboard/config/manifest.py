"""The manifest: a description of a truth for submitters who don't have it, and its file."""

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, ValidationError

from vosboard.atomic import write_atomically
from vosboard.config.base import Model, ShortString, Text
from vosboard.errors import VosboardError

_ObjectName = Annotated[int | str, Field(union_mode="left_to_right")]

_FILE_KEYS = {
    "content_digest": "content",
    "settings_digest": "settings",
    "paths_digest": "paths",
    "files_digest": "files",
    "custom_metrics": "own_metrics",
}
"""The key in a manifest file of each field that has another name. A renamed field goes here."""


class _ManifestModel(Model):
    model_config = ConfigDict(
        alias_generator=lambda name: _FILE_KEYS.get(name, name),
        validate_by_name=True,
        serialize_by_alias=True,
    )


class SequenceManifest(_ManifestModel):
    width: int
    height: int
    frames: tuple[ShortString, ...] = Field(description="The truth's file stems, in order.")
    objects: dict[_ObjectName, tuple[tuple[int, int], ...]] = Field(
        description="For each id, the spans [start, end) of indices into `frames` that need a mask."
    )
    has_void: bool = False
    colours: dict[ShortString, int] = Field(
        default={}, description="The id of each `red,green,blue`, unless the palette is DAVIS's."
    )
    has_only_colours: bool = Field(
        default=False, description="Whether the truth has no ids, so vosboard numbered its colors."
    )
    stacking: str = Field(
        default="", description="Describes the time axis, if the frames are stored in one array."
    )
    alias: ShortString | None = Field(
        default=None, description="The sequence's id in run-length results."
    )
    estimate_groups: tuple[ShortString, ...] = Field(
        default=(), description="The directories that each hold a complete prediction."
    )


class MetricDescription(_ManifestModel):
    """How to display a custom metric on a machine that lacks its code."""

    id: ShortString
    label: ShortString
    description: Text = ""
    better: Literal["higher", "lower"]
    style: Literal["percent", "count", "significant", "fixed"]
    average: Literal["objects", "frames", "sequences", "groups"]
    scope: Literal["frame", "object", "sequence", "board"]
    low: float | None = None
    high: float | None = None
    version: int


class Manifest(_ManifestModel):
    format: Literal[1, 2] = 2
    digest: str = Field(description="Identifies the truth: all of it that a score depends on.")
    content_digest: str = Field(
        default="", description="If `digest` is retained from format 1, its value in format 2."
    )
    settings_digest: str = Field(description="Of the dataset's settings that affect the truth.")
    paths_digest: str = Field(default="", description="Of the truth's paths in the dataset's YAML.")
    files_digest: str = Field(default="", description="Of files that decode to this truth.")
    custom_metrics: dict[ShortString, MetricDescription] = Field(
        default={}, description="By `module:name`."
    )
    sequences: dict[ShortString, SequenceManifest]
    attributes: dict[ShortString, tuple[ShortString, ...]] = Field(
        default={}, description="By sequence."
    )

    @property
    def frame_counts(self) -> dict[str, int]:
        """Each sequence's number of scored frames, summed over its objects."""
        return {
            name: sum(end - start for spans in sequence.objects.values() for start, end in spans)
            for name, sequence in self.sequences.items()
        }


def read_manifest(path: Path) -> Manifest | None:
    """Return the manifest at `path`, or None if there is no such file."""
    try:
        return Manifest.model_validate_json(path.read_bytes()) if path.is_file() else None
    except ValidationError as error:
        raise VosboardError(
            f"{path} is not a manifest that this release can read. Restore it, or delete it and "
            "let `vosboard run` create it again from the truth.",
            code="invalid_manifest",
        ) from error


def write_manifest(path: Path, manifest: Manifest) -> None:
    """Write JSON with one line for each sequence, so that a change makes a small diff."""
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    content = {"format": manifest.format} | manifest.model_dump(mode="json", exclude_defaults=True)
    lines = []
    for key, value in content.items():
        if value and isinstance(value, dict):
            items = ",\n".join(f"  {encode(name)}: {encode(item)}" for name, item in value.items())
            lines.append(f" {encode(key)}: {{\n{items}\n }}")
        else:
            lines.append(f" {encode(key)}: {encode(value)}")
    write_atomically(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())
