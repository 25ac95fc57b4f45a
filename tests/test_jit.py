"""Compiled code is never stale, and a damaged cache costs only time."""

import ast
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import vosboard
from vosboard.masks.mask import scan_runs

PACKAGE = Path(vosboard.__file__).parent
CALLEE = "from vosboard.jit import kernel\n@kernel\ndef get_step():\n    return {}\n"
CALLER = """
from vosboard.callee import get_step
from vosboard.jit import kernel
@kernel
def add_step(number):
    return number + get_step()
"""


@pytest.fixture
def package(tmp_path):
    """A package with vosboard's `jit`, and two kernels in separate files."""
    directory = tmp_path / "vosboard"
    directory.mkdir()
    shutil.copy(PACKAGE / "jit.py", directory)
    for name, source in {"__init__": "", "callee": CALLEE.format(1), "caller": CALLER}.items():
        (directory / f"{name}.py").write_text(source)
    return directory


def run_kernel(package):
    """Return whether the kernel was cached, and its result for 10, from a new process."""
    script = (
        "from vosboard import caller, jit; "
        "print((jit.is_compiled(lambda: caller.add_step(10)), caller.add_step(10)))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package.parent / "cache")}
    command = [sys.executable, "-B", "-c", script]
    output = subprocess.check_output(command, cwd=package.parent, env=environment, text=True)
    return ast.literal_eval(output)


def test_changing_a_kernel_recompiles_its_callers_in_other_files(package):
    assert run_kernel(package) == (False, 11)
    assert run_kernel(package) == (True, 11)
    (package / "callee.py").write_text(CALLEE.format(200))
    assert run_kernel(package) == (False, 210)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_unreadable_cache_file_is_a_miss(package, suffix):
    run_kernel(package)
    (path,) = package.parent.glob(f"cache/*/*.{suffix}")
    path.write_bytes(b"corrupt")
    assert run_kernel(package) == (False, 11)
    # Permissions don't stop root, so a directory stands in for another user's file.
    path.unlink()
    path.mkdir()
    assert run_kernel(package) == (False, 11)


def test_kernels_use_only_names_that_the_cache_key_covers():
    sources = {path: path.read_text() for path in PACKAGE.rglob("*.py")}
    kernel_modules = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): ast.parse(source)
        for path, source in sources.items()
        if "vosboard.jit" in source
    }
    covered_modules = {*kernel_modules, "vosboard.limits"}
    assert len(kernel_modules) > 3
    for module_name, tree in kernel_modules.items():
        uncovered_names = {
            alias.asname or alias.name
            for node in tree.body
            if isinstance(node, ast.ImportFrom) and node.module.startswith("vosboard")
            for alias in node.names
            if covered_modules.isdisjoint([node.module, f"{node.module}.{alias.name}"])
        }
        used_names = {
            node.id
            for function in tree.body
            if any(
                "kernel" in ast.unparse(node) for node in getattr(function, "decorator_list", ())
            )
            for statement in function.body
            for node in ast.walk(statement)
            if isinstance(node, ast.Name)
        }
        assert used_names & uncovered_names == set(), module_name


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends signals")
def test_ctrl_c_in_compiled_code_raises_keyboard_interrupt():
    pixels = np.eye(8, dtype=np.uint8)
    scan_runs(pixels)

    def scan_until_interrupted(delay_seconds):
        signal.setitimer(signal.ITIMER_REAL, delay_seconds)
        for _ in range(1_000_000):
            scan_runs(pixels)

    previous_handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for delay_seconds in np.linspace(1e-4, 3e-4, 200):
            with pytest.raises(KeyboardInterrupt):
                scan_until_interrupted(delay_seconds)
    finally:
        signal.signal(signal.SIGALRM, previous_handler)
