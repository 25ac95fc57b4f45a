"""Writes the site's files, and renders its templates.

Every file that a page loads has a digest of its content in its name, so that neither an open tab
nor a caching host can mix two builds. Templates escape every value, link only to http(s) URLs, and
raise an error on an undefined name or attribute.
"""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from importlib.resources import files
from math import isnan
from pathlib import Path
from urllib.parse import urlencode

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from vosboard.analysis.board import Board
from vosboard.config.dataset import Leaderboard
from vosboard.errors import format_count
from vosboard.formatting import values
from vosboard.formatting.escaping import to_single_line
from vosboard.formatting.layouts import format_reported_notes, format_reported_values
from vosboard.metrics.base import Metric
from vosboard.metrics.error_analysis import CAUSES
from vosboard.site import paths
from vosboard.version import __version__
from vosboard.viewer.colors import CAUSE_COLORS
from vosboard.viewer.encoding import encode_script

_DIGEST_LENGTH = 12
_HTTP_URL = re.compile(r"https?://[^\s/\\<>\"][^\s<>\"]*", re.IGNORECASE)
_BUNDLES = {
    "site.css": ("styles", ("theme.css", "layout.css", "controls.css", "tables.css")),
    "site.js": ("scripts", ("core.js", "numbers.js", "views.js")),
}
"""Each bundle's source directory, and the files that must come first since others use them."""


@dataclass(frozen=True)
class SiteDirectory:
    """The output directory. Every `path` is relative to `root`."""

    root: Path

    def write_file(self, path: str, content: str | bytes) -> None:
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(
            content.encode(errors="replace") if isinstance(content, str) else content
        )

    def write_versioned_file(self, path: str, content: bytes) -> str:
        """Write `content` with its digest before the suffix of `path`, and return that path."""
        stem, _, suffix = path.rpartition(".")
        versioned_path = f"{stem}.{compute_short_digest(content)}.{suffix}"
        self.write_file(versioned_path, content)
        return versioned_path

    def write_data(self, stem: str, content: object) -> str:
        """Write a data file for `vosboard.load`, and return its path."""
        return self.write_versioned_file(f"{stem}.js", encode_script(content))

    def link_directory(self, source: Path, path: str) -> str:
        """Add the directory `source` with its digest appended to `path`, and return that path.

        Files are hard-linked where possible, since previews are numerous and already on disk.
        """
        listing = b"".join(
            file.relative_to(source).as_posix().encode() + sha256(file.read_bytes()).digest()
            for file in sorted(filter(Path.is_file, source.rglob("*")))
        )
        versioned_path = f"{path}.{compute_short_digest(listing)}"
        shutil.copytree(source, self.root / versioned_path, copy_function=_link_or_copy)
        return versioned_path


class PageWriter:
    """Writes pages, and the assets that they share.

    If `is_standalone`, there is no leaderboard, and pages link only to their own index.
    """

    def __init__(
        self,
        directory: SiteDirectory,
        config: Leaderboard,
        boards: Sequence[Board],
        *,
        is_standalone: bool = False,
    ) -> None:
        self._directory = directory
        self._environment = Environment(
            loader=PackageLoader("vosboard.site"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._environment.filters.update(
            format_score=_format_score,
            format_count=format_count,
            format_reported_values=format_reported_values,
            urlencode=urlencode,
            single_line=to_single_line,
            shell_quote=shlex.quote,
            yaml_quote=_quote_yaml,
        )
        self._environment.tests.update(
            http_url=lambda text: bool(_HTTP_URL.fullmatch(text or "")), nan=isnan
        )
        self._environment.globals.update(
            site=config,
            boards=boards,
            is_standalone=is_standalone,
            assets=_write_assets(directory),
            version=__version__,
            paths=paths,
            get_arrow=values.get_arrow,
            format_heading=values.format_heading,
            format_metric_heading=values.format_metric_heading,
            format_average_note=values.format_average_note,
            format_reported_notes=format_reported_notes,
            CAUSES=CAUSES,
            CAUSE_COLORS=CAUSE_COLORS,
        )

    def write_page(
        self, path: str, template_name: str, data_path: str | None = None, **context: object
    ) -> None:
        """Render a template to `path`. `data_path` is the `board.js` that its scripts load."""
        html = self._environment.get_template(template_name).render(
            context, root="../" * path.count("/"), page_path=path, data_path=data_path
        )
        self._directory.write_file(path, html)


def compute_short_digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:_DIGEST_LENGTH]


def _write_assets(directory: SiteDirectory) -> dict[str, str]:
    """Write the bundles and the icon, and return their versioned paths by name."""
    package = files("vosboard.site")
    contents = {"icon.svg": (package / "icon.svg").read_bytes()}
    for bundle_name, (source_name, leading_names) in _BUNDLES.items():
        source = package / source_name
        names = sorted(file.name for file in source.iterdir() if not file.name.startswith("."))
        contents[bundle_name] = b"\n".join(
            (source / name).read_bytes() for name in dict.fromkeys([*leading_names, *names])
        )
    return {
        name: directory.write_versioned_file(f"assets/{name}", content)
        for name, content in contents.items()
    }


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _quote_yaml(text: str) -> str:
    return yaml.safe_dump([text], allow_unicode=True, width=2**16).removeprefix("- ").rstrip()


def _format_score(value: float | None, metric: Metric | None) -> str:
    return values.format_value(value, metric.style if metric else "significant")
