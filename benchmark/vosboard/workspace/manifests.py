"""A board's manifest: created from its truth, committed, and used where the truth is absent."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from vosboard.config.manifest import Manifest, SequenceManifest, read_manifest, write_manifest
from vosboard.datasets.dataset import ResolvedDataset
from vosboard.datasets.sidecars import read_attributes
from vosboard.errors import VosboardError, format_truncated_list, require_known
from vosboard.hashing import compute_digest
from vosboard.metrics.custom import describe_metric
from vosboard.records.fingerprints import compute_settings_digest, format_motion_rows
from vosboard.version import __version__
from vosboard.workspace.context import BoardContext
from vosboard.workspace.redaction import redact_manifest
from vosboard.workspace.workspace import Workspace


class SequenceSummary(NamedTuple):
    """What decoding one sequence's truth yields."""

    digest: str
    """A digest of `pixel_digest`, and of each object's scored frames and group."""
    pixel_digest: str
    """A digest of the pixels, the frame names and any supplied motion."""
    manifest: SequenceManifest


type TruthSummary = dict[str, SequenceSummary]


def summarize_truth(context: BoardContext) -> TruthSummary:
    """Return each sequence's summary. The truth is decoded only if its files have changed.

    All of it is decoded then, since one label mapping is inferred for the entire truth.
    """
    cache, prefix = context.writable_cache or context.cache, f"truth/{context.dataset.id}"
    name = f"{compute_digest(__version__, context.truth_files_digest)[:32]}.json"
    summary_type = dict[str, SequenceSummary]
    if not (summary := cache.read_value(f"{prefix}/{name}", summary_type)):
        summary = _decode_truth(context)
        if context.writable_cache:
            cache.write_value(f"{prefix}/{name}", summary, summary_type)
            cache.prune(prefix, {name})
    return summary


def load_stored_manifest(workspace: Workspace, dataset: ResolvedDataset) -> Manifest | None:
    """Return the manifest as it was last written, whether or not it is still current."""
    if dataset.is_path:
        return None
    paths = workspace.get_manifest_paths(dataset.id)
    committed, private = read_manifest(paths.committed), read_manifest(paths.private)
    if private and committed in (None, redact_manifest(private, dataset.protocol)):
        return private
    return committed or (read_manifest(paths.preset) if paths.preset else None)


def get_current_manifest(context: BoardContext, *, reads_truth: bool = True) -> Manifest | None:
    """Return a manifest of the dataset as it is now, or None if there is none.

    If the truth is available and `reads_truth` is set, the truth decides. Otherwise the stored
    manifest is current as long as it agrees with the dataset's YAML and split file.
    """
    dataset = context.dataset
    stored = load_stored_manifest(context.workspace, dataset)
    if reads_truth and dataset.is_available:
        if stored and stored.files_digest == context.truth_files_digest:
            return _update_attributes(dataset, stored)
        return create_manifest(context, summarize_truth(context))
    if not (stored and _agrees_with_config(dataset, stored)):
        return None
    with suppress(VosboardError):
        return _update_attributes(dataset, stored)
    return stored


def create_manifest(context: BoardContext, summary: TruthSummary) -> Manifest:
    """Return the manifest of the truth that `summary` describes."""
    dataset = context.dataset
    stored = load_stored_manifest(context.workspace, dataset)
    sequences = {name: sequence.manifest for name, sequence in summary.items()}
    if not any(spans for sequence in sequences.values() for spans in sequence.objects.values()):
        from vosboard.scoring.validation import create_nothing_to_score_error

        raise create_nothing_to_score_error(dataset.truth_root)
    digest = content_digest = compute_digest([(name, summary[name].digest) for name in summary])
    if stored and _has_same_content(stored, summary, content_digest):
        digest = stored.digest
    # Saving the same truth in other files must not change the committed manifest.
    files_digest = stored.files_digest if stored and stored.digest == digest else ""
    return Manifest(
        digest=digest,
        content_digest="" if digest == content_digest else content_digest,
        settings_digest=compute_settings_digest(dataset),
        paths_digest=_compute_paths_digest(dataset),
        files_digest="" if dataset.config.synthetic else files_digest or context.truth_files_digest,
        custom_metrics={
            name: describe_metric(dataset.metric_set[metric_id])
            for name, metric_id in dataset.custom_metric_ids.items()
        },
        sequences=sequences,
        attributes=_load_attributes(dataset, sequences, stored),
    )


def publish_manifest(context: BoardContext, manifest: Manifest) -> None:
    """Commit as much of `manifest` as the board's level allows, and store the rest privately."""
    dataset = context.dataset
    paths = context.workspace.get_manifest_paths(dataset.id)
    if dataset.config.publishes("objects"):
        write_manifest(paths.committed, manifest)
        paths.private.unlink(missing_ok=True)
        return
    write_manifest(paths.private, manifest)
    if dataset.config.publishes("totals"):
        write_manifest(paths.committed, redact_manifest(manifest, dataset.protocol))
    else:
        paths.committed.unlink(missing_ok=True)


def attach_manifest(context: BoardContext) -> ResolvedDataset:
    """Return the dataset, with its manifest providing `known_truths` if the truth is absent."""
    dataset = context.dataset
    if dataset.is_available:
        return dataset
    if manifest := get_current_manifest(context):
        return replace(dataset, manifest=manifest)
    raise VosboardError(
        f"{dataset.unavailable_message} There is no current manifest to use instead: its "
        "maintainer's `vosboard run` writes one.",
        code="truth_unavailable",
    )


def require_board_truth(context: BoardContext) -> None:
    """Raise an error unless the available truth is the one that the board's records are of."""
    dataset = context.dataset
    stored = load_stored_manifest(context.workspace, dataset)
    if not stored or not (
        stored.files_digest == context.truth_files_digest
        or stored.digest == create_manifest(context, summarize_truth(context)).digest
    ):
        raise VosboardError(
            f"{dataset.truth_root} is not the truth that the records of {dataset.id} were scored "
            "against. Use that truth, or update the records with `vosboard run`.",
            code="truth_changed",
        )


def _decode_truth(context: BoardContext) -> TruthSummary:
    from vosboard.scoring.scan import scan_truth

    summary = {}
    for name, scan in scan_truth(context.dataset, context.pool).items():
        truth = scan.truth
        # The JSON round trip makes it equal to the same manifest read from a file.
        manifest = SequenceManifest.model_validate_json(scan.create_manifest().model_dump_json())
        motion_rows = format_motion_rows(truth.motion)
        pixel_digest = compute_digest(
            manifest.frames, manifest.width, manifest.height, scan.pixel_digest, motion_rows
        )
        metadata = [
            (info.name, info.group, info.extra_zeros)
            for info in truth.objects.values()
            if info.group or info.extra_zeros
        ]
        digest = compute_digest(
            pixel_digest, list(manifest.objects.items()), metadata, truth.estimate_groups
        )
        summary[name] = SequenceSummary(digest, pixel_digest, manifest)
    return summary


def _has_same_content(stored: Manifest, summary: TruthSummary, content_digest: str) -> bool:
    """Format 1 identified a truth by its pixels alone, so its scored frames are compared too."""
    if stored.format > 1:
        return stored.content_digest == content_digest
    pixel_digest = compute_digest([(name, summary[name].pixel_digest) for name in summary])
    return stored.digest == pixel_digest and {
        name: sequence.objects for name, sequence in stored.sequences.items()
    } == {name: sequence.manifest.objects for name, sequence in summary.items()}


def _agrees_with_config(dataset: ResolvedDataset, stored: Manifest) -> bool:
    listed_sequences = None
    with suppress(VosboardError):  # The split file may be absent along with the truth.
        listed_sequences = dataset.listed_sequences
    return (
        stored.settings_digest == compute_settings_digest(dataset)
        and stored.paths_digest in ("", _compute_paths_digest(dataset))
        and (not listed_sequences or set(listed_sequences) == stored.sequences.keys())
    )


def _compute_paths_digest(dataset: ResolvedDataset) -> str:
    config = dataset.config
    attributes_path = config.attributes if isinstance(config.attributes, str) else None
    return compute_digest(config.truth, config.folders, attributes_path)[:16]


def _update_attributes(dataset: ResolvedDataset, stored: Manifest) -> Manifest:
    attributes = _load_attributes(dataset, stored.sequences, stored)
    return stored.model_copy(update={"attributes": attributes})


def _load_attributes(
    dataset: ResolvedDataset, sequence_names: Collection[str], stored: Manifest | None
) -> dict[str, tuple[str, ...]]:
    """Return the attributes by sequence, from the YAML, the file that it names, or `stored`."""
    attributes: Mapping[str, tuple[str, ...]]
    if not isinstance(configured := dataset.config.attributes, str):
        attributes = configured
        for name in () if dataset.config.split else attributes:
            require_known("sequence", name, sequence_names, f"{dataset.id}: attributes")
    elif (
        not (path := dataset.resolve_path(configured)).exists()
        and stored
        and stored.paths_digest in ("", _compute_paths_digest(dataset))
    ):
        attributes = stored.attributes  # The file isn't part of every download.
    else:
        attributes = read_attributes(path)
        if missing_names := [name for name in sequence_names if name not in attributes]:
            raise VosboardError(
                f"{path} has no row for {format_truncated_list(missing_names)}. Add one for each.",
                code="missing_attributes",
            )
    return {name: attributes[name] for name in sequence_names if name in attributes}
