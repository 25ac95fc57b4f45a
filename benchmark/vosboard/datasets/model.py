"""The inputs of scoring, as plain data: a sequence's truth, and the estimates aligned with it.

Object ids start at 1, as in a label image, where 0 is the background. A dataset may name its
objects differently (directories that count from 0, or expressions): that is `ObjectInfo.name`.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from vosboard.config.manifest import SequenceManifest
from vosboard.config.reading import MaskReading
from vosboard.datasets.sidecars import MotionVectors
from vosboard.errors import SuggestedOption
from vosboard.masks.colors import parse_color
from vosboard.masks.io.filesystem import create_read_error
from vosboard.masks.io.images import ImageFrame
from vosboard.masks.label_mapping import TrueObjects
from vosboard.masks.mask import VOID, Shape
from vosboard.masks.sequence import AlignedTracks, MaskSequence, TrackInfo

type ObjectName = int | str
"""The dataset's name for an object or an expression."""


@dataclass(frozen=True)
class ObjectInfo:
    """The metadata of an object or an expression."""

    name: ObjectName
    frame_indices: tuple[int, ...] | None = None
    """The frames on which it is scored. If None, the protocol selects them."""
    group: str = ""
    """The subset of the dataset that it is averaged in, such as `seen` or `unseen`."""
    description: str = ""
    """Its category, or the text of its expression."""
    extra_zeros: int = 0
    """The number of nonexistent frames that the metadata counts. Each scores 0."""


def assign_object_ids(
    names: Collection[ObjectName], counts_from_zero: bool = False
) -> dict[int, ObjectName]:
    """Map ids from 1 to `names`. Integer names keep their value, plus 1 if they start at 0.

    Set `counts_from_zero` if the dataset's names start at 0, although `names` may lack 0.

    >>> assign_object_ids([0, 2]), assign_object_ids([3]), assign_object_ids(["cat", "dog"])
    ({1: 0, 3: 2}, {3: 3}, {1: 'cat', 2: 'dog'})
    """
    numbers = [name for name in names if isinstance(name, int)]
    if len(numbers) < len(names):
        return dict(enumerate(names, 1))
    offset = 1 if counts_from_zero or 0 in numbers else 0
    return {number + offset: number for number in numbers}


@dataclass(frozen=True)
class Truth:
    """One sequence's true masks, not yet decoded, and their metadata."""

    name: str
    location: str
    frames: tuple[str, ...]
    """The names of the annotated frames, in order. Every `frame_index` refers to this tuple."""
    tracks: AlignedTracks
    """Empty in a placeholder, whose masks are withheld or not on this machine."""
    objects: Mapping[int, ObjectInfo] = field(default_factory=dict)
    """By id, the objects that are known without decoding a mask."""
    has_object_list: bool = False
    """Whether exactly `objects` are scored, whichever ids the masks contain."""
    alias: str | None = None
    """The sequence's id in run-length result files."""
    motion: MotionVectors | None = None
    time_axis_description: str = ""
    """How an array was split into frames. Empty if the frames have their own names."""
    estimate_groups: tuple[str, ...] = ()
    """Directories that each hold a complete prediction, such as one for each annotator."""
    prompts: AlignedTracks = field(default_factory=dict)
    """The masks that a download provides when it withholds the truth."""
    loader_id: str | None = None
    """The loader whose conventions apply to this sequence's estimates."""
    declared_shape: Shape | None = None
    """The (height, width) from metadata. If None, `shape` is read from the first mask."""
    declared_values: TrueObjects = field(default_factory=TrueObjects)
    """A placeholder's void value and colors, which would otherwise be inferred from its masks."""
    frames_pattern: Path | None = None
    """The directory of the download's video frames, with `{sequence}`, if its loader knows it."""
    track_info: Mapping[int, TrackInfo] = field(default_factory=dict)
    """By object id, the category and confidence of a track, if the files state them."""

    @classmethod
    def from_sequence(cls, sequence: MaskSequence, counts_from_zero: bool = False) -> Self:
        """Align the tracks of `sequence` with the union of their frame names."""
        frame_names = sequence.get_frame_names()
        names_by_id = assign_object_ids(
            [name for name in sequence.tracks if name is not None], counts_from_zero
        )
        ids_by_name: dict[ObjectName | None, int] = {
            name: object_id for object_id, name in names_by_id.items()
        }
        tracks = {}
        for name, track in sequence.tracks.items():
            frames_by_name = dict(zip(track.names, track.frames, strict=True))
            tracks[ids_by_name.get(name)] = tuple(map(frames_by_name.get, frame_names))
        return cls(
            sequence.name,
            sequence.location,
            frame_names,
            tracks,
            {object_id: ObjectInfo(name) for object_id, name in names_by_id.items()},
            alias=sequence.alias,
            time_axis_description=max(
                track.time_axis_description for track in sequence.tracks.values()
            ),
            track_info={ids_by_name[name]: info for name, info in sequence.track_info.items()},
        )

    @classmethod
    def from_manifest(cls, name: str, manifest: SequenceManifest, counts_from_zero: bool) -> Self:
        """Return a placeholder for the sequence that `manifest` describes."""
        objects = {}
        for object_id, object_name in assign_object_ids(manifest.objects, counts_from_zero).items():
            spans = manifest.objects[object_name]
            frame_indices = tuple(index for span in spans for index in range(*span))
            objects[object_id] = ObjectInfo(object_name, frame_indices)
        ids_by_color = {
            parse_color(color): object_id for color, object_id in manifest.colours.items()
        }
        return cls(
            name,
            name,
            manifest.frames,
            {},
            objects,
            has_object_list=True,
            alias=manifest.alias,
            time_axis_description=manifest.stacking,
            estimate_groups=manifest.estimate_groups,
            declared_shape=(manifest.height, manifest.width),
            declared_values=TrueObjects(
                frozenset(),
                255 if manifest.has_void else None,
                ids_by_color,
                manifest.has_only_colours,
            ),
        )

    @property
    def is_placeholder(self) -> bool:
        """Whether only metadata is known, so that estimates can be checked but not scored."""
        return not self.tracks

    @property
    def true_objects(self) -> TrueObjects:
        """The ids, void value and colors that are known without decoding a mask."""
        ids = {*self.objects, *filter(None, self.tracks)} - {VOID}
        return replace(self.declared_values, ids=frozenset(ids))

    def get_object(self, object_id: int) -> ObjectInfo:
        """Return an object's metadata. If it has none, its name is `object_id`."""
        return self.objects.get(object_id) or ObjectInfo(object_id)

    def get_object_id(self, name: ObjectName) -> int:
        return self._ids_by_name.get(name) or int(name) + self.counts_from_zero

    @cached_property
    def counts_from_zero(self) -> bool:
        """Whether each object's name is its id minus 1."""
        return any(name == object_id - 1 for name, object_id in self._ids_by_name.items())

    @cached_property
    def _ids_by_name(self) -> dict[ObjectName, int]:
        return {info.name: object_id for object_id, info in self.objects.items()}

    @cached_property
    def shape(self) -> Shape:
        """The (height, width) of every frame."""
        if self.declared_shape:
            return self.declared_shape
        for frames in self.tracks.values():
            for frame in filter(None, frames):
                shape = (
                    frame.read_shape() if isinstance(frame, ImageFrame) else frame.read(None).shape
                )
                if shape:
                    return shape
        raise create_read_error(self.location, "none of its masks has a size")


@dataclass(frozen=True)
class Estimate:
    """One method's masks for a sequence, aligned with `Truth.frames`."""

    method: str
    location: str
    tracks: AlignedTracks
    reading: MaskReading = field(default_factory=MaskReading)
    pairing_description: str = ""
    """How its frames were paired with the truth's."""
    frame_count: int = 0
    """The number of its frames, including unpaired ones."""
    motion: MotionVectors | None = None
    """If None on a dataset that supplies motion, the estimated motion is zero."""
    group: str = ""
    """Its element of `Truth.estimate_groups`."""
    prompts: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    """By object id, the indices of the frames on which a tracker was given the object."""
    has_ids: bool = True
    """Whether its object ids were saved, and do not just follow the order in a file."""
    missing_frames_suggestion: str = ""
    """A sentence to add to an error about missing frames."""
    missing_frames_options: tuple[SuggestedOption, ...] = ()
    """Reading options to suggest in that error."""
    is_truth: bool = False
    """Whether `tracks` are the truth's files, which take the truth's label mapping."""
    track_info: Mapping[int, TrackInfo] = field(default_factory=dict)
    """By object id, the category and confidence of a track, if the files state them."""


type Estimates = Mapping[str, tuple[Estimate, ...]]
"""One method's masks by sequence: one estimate, or one for each of `Truth.estimate_groups`."""


class SequenceTask(NamedTuple):
    """A sequence's truth, with the estimates of every method that is scored on it."""

    truth: Truth
    estimates: tuple[Estimate, ...] = ()
