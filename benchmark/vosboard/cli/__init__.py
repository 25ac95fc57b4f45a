"""The `vosboard` command. It imports the API lazily, so that `--help` loads no NumPy."""

import gc
import io
import logging
import multiprocessing
import os
import sys


def main() -> None:
    """Configure the process, run the command, and print any expected error without a traceback."""
    # Workers are processes, so BLAS threads would only delay the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Pydantic would read the metadata of every installed package, to look for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Imports create many long-lived objects and few reference cycles.
    gc.set_threshold(200_000)
    if sys.platform == "linux":  # Forked workers inherit the imports and the compiled code.
        multiprocessing.set_start_method("fork", force=True)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    logging.getLogger("vosboard").addHandler(logging.StreamHandler())
    logging.getLogger("vosboard").setLevel(logging.INFO)

    from vosboard.cli.app import app
    from vosboard.cli.output import format_error, print_message
    from vosboard.errors import VosboardError

    try:
        app(prog_name="vosboard")
    except VosboardError as error:
        print_message(f"Error: {format_error(error)}")
    except OSError as error:
        print_message(f"Error: {error.filename or 'a file'}: {error.strerror or error}.")
    except MemoryError:
        print_message("Error: out of memory. Try fewer --jobs.")
    finally:
        gc.freeze()  # The interpreter then exits without a full collection.
    sys.exit(1)
