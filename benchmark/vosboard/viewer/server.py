"""An HTTP server on the loopback interface. It serves a site, and renders previews on request."""

import logging
import mimetypes
import secrets
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock, Thread, current_thread
from urllib.parse import unquote, urlsplit

from vosboard.errors import VosboardError, suggest_argument
from vosboard.formatting.escaping import to_single_line
from vosboard.viewer.encoding import encode_script
from vosboard.viewer.previews import Preview

# Built-in types only: some systems register .js as plain text, which browsers refuse to run.
_MIME_TYPES = mimetypes.MimeTypes()
_logger = logging.getLogger(__name__)


class Server(ExitStack[None]):
    """Serves a site on 127.0.0.1. Use it as a context manager, or call `close`."""

    def __init__(self, port: int) -> None:
        """Bind `port` immediately, so that a busy port is reported before any slow work."""
        super().__init__()
        try:
            self._http_server = ThreadingHTTPServer(("127.0.0.1", port), partial(_Handler, self))
        except (OSError, OverflowError) as error:
            raise VosboardError(
                f"Can't use port {port}: {error}.",
                suggest_argument("For any free port", "port", 0),
                code="port_unavailable",
            ) from error
        self.url = f"http://127.0.0.1:{self._http_server.server_port}/"
        self.callback(self._http_server.server_close)
        self._request_threads: set[Thread] = set()
        self._previews: dict[str, tuple[Preview, Lock]] = {}
        # Keeps a tab that an earlier server on this port opened from loading this server's masks.
        self._token = secrets.token_hex(6)
        self._thread = Thread(target=self._http_server.serve_forever, args=[0.05], daemon=True)

    def create_temporary_directory(self) -> Path:
        """Return a private directory that is removed when the server closes."""
        return Path(self.enter_context(TemporaryDirectory(prefix="vosboard-")))

    def add_preview(self, preview: Preview) -> str:
        """Return the path, relative to the site's root, under which `preview`'s files are served.

        `preview` is called on the first request for any of them, and again only if it raised.
        """
        path = f"previews/{self._token}/{len(self._previews)}"
        self._previews[path] = cache(preview), Lock()
        return path

    def start(self, directory: Path, on_missing: Callable[[str], None] = lambda _: None) -> None:
        """Serve `directory`. `on_missing` gets the path of a missing file, and may create it."""
        self._directory, self._on_missing = directory.resolve(), on_missing
        self._thread.start()
        self.callback(self._join_requests)
        self.callback(self._http_server.shutdown)

    def wait(self) -> None:
        """Serve until Ctrl-C, and then close."""
        with self, suppress(KeyboardInterrupt):
            while self._thread.is_alive():
                self._thread.join(0.5)

    def __repr__(self) -> str:
        return f"<vosboard server at {self.url}>"

    def _join_requests(self) -> None:
        """Wait for running requests. The interpreter can crash if it exits while one renders."""
        for thread in list(self._request_threads):
            thread.join(1)
            if thread.is_alive():
                _logger.info("Finishing a request. Press Ctrl-C again to stop immediately.")
                thread.join()

    def _render_preview_file(self, path: str) -> bytes | None:
        directory, _, name = path.rpartition("/")
        if directory not in self._previews:
            return None
        preview, lock = self._previews[directory]
        with lock:
            render = preview().get(name)
        return render() if render else None

    def _read_site_file(self, path: str) -> bytes | None:
        """Return a file's content, or None if it is missing, hidden or outside the site."""
        if "\0" in path or any(part.startswith(".") for part in path.split("/")):
            return None
        file = (self._directory / path).resolve()
        if not file.is_relative_to(self._directory):
            return None
        if not file.exists():
            self._on_missing(path)
        return file.read_bytes() if file.is_file() else None


@contextmanager
def launch_server(port: int, *, open_browser: bool, wait: bool) -> Iterator[Server]:
    """Yield a server for the caller to start. Then announce it, and `wait` for Ctrl-C."""
    with ExitStack() as close_on_error:
        server = close_on_error.enter_context(Server(port))
        yield server
        close_on_error.pop_all()
    _logger.info("Serving %s%s", server.url, " until Ctrl-C." if wait else "")
    if open_browser:  # Some browsers block until they are closed.
        Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
    if wait:
        server.wait()


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, site: Server, *arguments: object) -> None:
        self._site = site
        with suppress(ConnectionError):  # Browsers abort requests that they no longer need.
            super().__init__(*arguments)  # type: ignore[arg-type]

    def do_GET(self) -> None:
        # Blocks DNS rebinding, by which another site's page could read a private preview.
        if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
            return self.send_error(HTTPStatus.FORBIDDEN)
        path = unquote(urlsplit(self.path).path).removeprefix("/")
        path += "index.html" if not path or path.endswith("/") else ""
        self._site._request_threads.add(current_thread())
        try:
            if content := self._site._render_preview_file(path):
                return self._send_content(path, content, "private, max-age=3600")
            content = self._site._read_site_file(path)
        except (VosboardError, OSError) as error:
            _logger.warning("%s", to_single_line(str(error)))
            if path.endswith(".js"):
                return self._send_content(path, encode_script({"problem": str(error)}), "no-store")
            return self.send_error(HTTPStatus.INTERNAL_SERVER_ERROR)
        finally:
            self._site._request_threads.discard(current_thread())
        if content is None:
            return self.send_error(HTTPStatus.NOT_FOUND)
        return self._send_content(path, content, "no-cache")

    do_HEAD = do_GET

    def _send_content(self, path: str, content: bytes, cache_control: str) -> None:
        content_type = _MIME_TYPES.guess_type(path)[0] or "application/octet-stream"
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Cache-Control", cache_control)
        # Data files are scripts, which any other origin could otherwise load and read.
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def log_message(self, format: str, *args: object) -> None:
        """Disable the access log."""
