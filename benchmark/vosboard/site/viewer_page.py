"""The standalone viewer of `vosboard view`, and the viewer's inputs that sequence pages share.

It doesn't import pandas, which would delay the first image.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from vosboard.analysis.matrices import argsort_scores, average_rows
from vosboard.analysis.series import find_frame_metric
from vosboard.config.dataset import Leaderboard
from vosboard.datasets.dataset import ResolvedDataset
from vosboard.datasets.predictions import Prediction
from vosboard.formatting.values import format_metric_heading
from vosboard.metrics.base import Metric
from vosboard.metrics.catalog import BUILTIN_METRICS, MetricSet
from vosboard.output_directory import replace_directory
from vosboard.parallel import Pool
from vosboard.scoring.plan import create_plan
from vosboard.scoring.results import MethodScores
from vosboard.site import paths
from vosboard.site.output import PageWriter, SiteDirectory
from vosboard.viewer.colors import CAUSE_COLORS, SCRIPT_COLORS
from vosboard.viewer.previews import Preview, create_previews, write_previews
from vosboard.viewer.server import Server
from vosboard.viewer.video import log_notes, score_dataset

type PreviewLocations = Mapping[tuple[str, str, str | None], Path | str]
"""By (board, sequence, method), where a method of None is the video itself. Each is a rendered
directory, or the path relative to the site's root under which a server renders it."""

VIEWER_SETTINGS = {
    "colours": SCRIPT_COLORS,
    "causes": [
        {"id": cause.id, "label": cause.label, "description": cause.description, "colour": color}
        for cause, color in zip(
            map(BUILTIN_METRICS.find, CAUSE_COLORS), CAUSE_COLORS.values(), strict=True
        )
    ],
}
"""The colors and the causes, as JSON data for the viewer's scripts."""

_STANDALONE_BOARD_ID = ""


class StandaloneViewer:
    """One page for predictions that are on no board. It lists the videos, the worst first."""

    def __init__(
        self,
        dataset: ResolvedDataset,
        predictions: Sequence[Prediction],
        pool: Pool,
        metric_ids: Sequence[str],
        frames_path: Path | None,
    ) -> None:
        """`metric_ids` are displayed before the default ones. The first orders the videos."""
        config = dataset.config
        default_ids = (
            dataset.protocol.columns if dataset.is_path else [config.rank_by, *config.columns]
        )
        names = [*metric_ids, *default_ids, "jf", "j", "f", *CAUSE_COLORS]
        metrics = list(map(dataset.metric_set.find, names))
        self._plan = create_plan(dataset, [metric.id for metric in metrics])
        stored_ids = [metric.id for metric in metrics if metric.stored]
        self._metric_ids = list(dict.fromkeys([*stored_ids, *self._plan.metric_ids]))
        self._dataset, self._predictions, self._pool = dataset, predictions, pool
        self._frames_path = frames_path

    def serve(self, server: Server) -> None:
        """Start `server`, which renders each preview on request."""
        methods, previews = self._score()
        directory = server.create_temporary_directory()
        locations = {key: server.add_preview(preview) for key, preview in previews.items()}
        self._write_page(SiteDirectory(directory), methods, locations)
        server.start(directory)

    def write(self, output_directory: Path) -> Path:
        """Write the page and all previews into `output_directory`, and return the page's path."""
        with replace_directory(output_directory, "view") as directory:
            methods, previews = self._score()
            locations = {
                key: directory.with_name("previews") / str(index)
                for index, key in enumerate(previews)
            }
            write_previews(
                {locations[key]: previews[key] for key in previews}, self._pool, "Drawing"
            )
            self._write_page(SiteDirectory(directory), methods, locations)
        return output_directory / "index.html"

    def _score(self) -> tuple[Sequence[MethodScores], dict[tuple[str, str, str | None], Preview]]:
        """Score only the metric that orders the videos. Each preview computes the others."""
        scored = score_dataset(
            self._dataset, self._predictions, self._metric_ids[:1], self._frames_path, self._pool
        )
        log_notes(scored.methods, scored.videos.values())
        previews = create_previews(scored, self._plan)
        return scored.methods, {(_STANDALONE_BOARD_ID, *key): previews[key] for key in previews}

    def _write_page(
        self, directory: SiteDirectory, methods: Sequence[MethodScores], locations: PreviewLocations
    ) -> None:
        dataset, names = self._dataset, [scores.method for scores in methods]
        metrics = [dataset.metric_set[metric_id] for metric_id in self._metric_ids]
        values = np.array(
            [
                [sequence.scores[metrics[0].id] for sequence in scores.sequences]
                for scores in methods
            ]
        )
        means = average_rows(values)
        videos = [
            (methods[0].sequences[index].name, float(means[index]), values[:, index].tolist())
            for index in argsort_scores(-means, metrics[0])
        ]
        content = {
            "rankBy": metrics[0].id,
            "metrics": [
                serialize_metric(metric, dataset.metric_set, self._metric_ids) for metric in metrics
            ],
            "methods": [
                {"id": paths.to_query_item(name), "name": name, "ranked": True} for name in names
            ],
            "sequences": [
                {
                    "name": name,
                    "previews": link_previews(
                        _STANDALONE_BOARD_ID, name, names, locations, directory
                    ),
                }
                for name, _, _ in videos
            ],
        }
        # The last component of a truth's path is often uninformative, such as "480p".
        title = (
            "/".join(dataset.truth_root.absolute().parts[1:][-3:])
            if dataset.is_path
            else dataset.id
        )
        PageWriter(directory, Leaderboard(title="vosboard"), [], is_standalone=True).write_page(
            "index.html",
            "standalone.html",
            directory.write_data("data/board", content),
            settings=VIEWER_SETTINGS,
            title=dataset.config.name or title,
            protocol=dataset.config.protocol,
            metric=metrics[0],
            method_names=names,
            videos=videos,
            bar_scale=max([1.0, *means.tolist()]),
        )


def link_previews(
    board_id: str,
    sequence: str,
    methods: Iterable[str],
    locations: PreviewLocations,
    directory: SiteDirectory,
) -> dict[str, object] | None:
    """Add a sequence's previews to the site, and return their paths as the viewer expects them."""

    def link_preview(method: str | None) -> str:
        location = locations[board_id, sequence, method]
        if isinstance(location, str):
            return location
        return directory.link_directory(
            location, paths.get_preview_path(board_id, sequence, method)
        )

    if (board_id, sequence, None) not in locations:
        return None
    return {
        "video": link_preview(None),
        "methods": [
            [paths.to_query_item(method), link_preview(method)]
            for method in methods
            if (board_id, sequence, method) in locations
        ],
    }


def serialize_metric(
    metric: Metric, metric_set: MetricSet, available_ids: Collection[str]
) -> dict[str, object]:
    """Return `metric` as JSON data. `byFrame` is the available metric that its curve displays."""
    frame_metric = find_frame_metric(metric.id, metric_set, available_ids)
    return {
        "id": metric.id,
        "label": metric.label,
        "heading": format_metric_heading(metric),
        "description": metric.description,
        "better": metric.better,
        "style": metric.style,
        "byFrame": frame_metric.id if frame_metric else None,
    }
