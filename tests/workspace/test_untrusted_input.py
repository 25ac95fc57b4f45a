"""A submission can't run code, read beyond its own files, or exhaust the machine."""

import io
import os
import pickle
import resource
import struct
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

import saving
from vosboard import limits
from workspaces import create_videos

pytestmark = pytest.mark.fault


def get_run_error(fixture_workspace, method="untrusted"):
    report = fixture_workspace.run()
    assert not (fixture_workspace.records_directory / f"{method}.jsonl").exists()
    return report.failed[method]


@pytest.mark.parametrize(
    "path",
    [
        "../../datasets/zoo",
        "outputs/../zoo",
        "..\\\\..\\\\datasets\\\\zoo",
        "TRUTH",
        "C:/zoo",
        "../other/masks",
    ],
)
@pytest.mark.parametrize("key", ["masks", "motion"])
def test_path_outside_submission_is_rejected(fixture_workspace, path, key):
    fixture_workspace.add_entry("other")
    fixture_workspace.add_entry("untrusted")
    paths = {"masks": "masks", key: path.replace("TRUTH", str(fixture_workspace.truth_directory))}
    fixture_workspace.write_submission(
        "untrusted", "{" + ", ".join(f'{name}: "{value}"' for name, value in paths.items()) + "}"
    )
    assert get_run_error(fixture_workspace).code == "path_outside_submission"


def test_data_directory_is_reachable_only_under_outputs(fixture_workspace):
    fixture_workspace.write_submission("untrusted", "{masks: zoo}")
    assert get_run_error(fixture_workspace).code == "not_found"
    (fixture_workspace.root / "datasets" / "outputs").mkdir()
    (fixture_workspace.root / "datasets" / "outputs" / "link").symlink_to(
        fixture_workspace.truth_directory
    )
    fixture_workspace.write_submission("untrusted", "{masks: outputs/link}")
    assert get_run_error(fixture_workspace).code == "path_outside_submission"


def test_truth_under_outputs_is_rejected(fixture_workspace):
    saving.save_videos(fixture_workspace.root / "datasets" / "outputs" / "private", create_videos())
    (fixture_workspace.root / "configs" / "datasets" / "zoo.yaml").write_text(
        "truth: outputs/private\n"
    )
    for path in ("outputs/private", "outputs"):
        fixture_workspace.write_submission("untrusted", f"{{masks: {path}}}")
        assert get_run_error(fixture_workspace).code == "prediction_is_truth"


def test_truth_pattern_under_outputs_is_rejected(fixture_workspace):
    outputs = fixture_workspace.root / "datasets" / "outputs"
    for name, video in create_videos().items():
        saving.save_videos(outputs / name, {"gt": video})
    (fixture_workspace.root / "configs" / "datasets" / "secret.yaml").write_text(
        "truth: 'outputs/{sequence}/gt'\n"
    )
    fixture_workspace.write_submission("untrusted", "{masks: outputs/bear}")
    assert get_run_error(fixture_workspace).code == "prediction_is_truth"


def test_truth_of_other_board_under_outputs_is_rejected(fixture_workspace):
    saving.save_videos(fixture_workspace.root / "datasets" / "outputs" / "private", create_videos())
    (fixture_workspace.root / "configs" / "datasets" / "secret.yaml").write_text(
        "truth: outputs/private\n"
    )
    fixture_workspace.write_submission("untrusted", "{masks: outputs/private}")
    assert get_run_error(fixture_workspace).code == "prediction_is_truth"


@pytest.mark.parametrize("link", ["", "bear", "bear/00003.png"])
def test_link_to_truth_is_rejected(fixture_workspace, link):
    masks = fixture_workspace.add_entry("untrusted")
    (masks / link).rename(masks.parent / "moved")
    (masks / link).symlink_to(fixture_workspace.truth_directory / link)
    assert get_run_error(fixture_workspace).code == (
        "outside_the_submission" if link else "path_outside_submission"
    )


def test_linked_submission_yaml_is_not_read(fixture_workspace, tmp_path):
    (tmp_path / "secret.yaml").write_text("password: hunter2")
    path = fixture_workspace.write_submission("untrusted") / "submission.yaml"
    path.unlink()
    path.symlink_to(tmp_path / "secret.yaml")
    process = fixture_workspace.run_subprocess("run")
    assert (
        process.returncode,
        "behind a link" in process.stderr,
        "password" in process.stderr,
    ) == (
        1,
        True,
        False,
    )


def test_named_pipe_is_not_opened(fixture_workspace):
    frame = fixture_workspace.add_entry("untrusted") / "bear" / "00001.png"
    frame.unlink()
    os.mkfifo(frame)
    assert get_run_error(fixture_workspace).code == "missing_frames"


@pytest.mark.parametrize(
    "name", ["../../../datasets/zoo/bear/00000.png", "/bear/00000.png", "link"]
)
def test_zip_member_outside_zip_is_rejected(fixture_workspace, name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (0o120777 if name == "link" else 0o100644) << 16
    with zipfile.ZipFile(
        fixture_workspace.write_submission("untrusted", "{masks: m.zip}") / "m.zip", "w"
    ) as archive:
        archive.writestr(member, str(fixture_workspace.truth_directory))
    error = get_run_error(fixture_workspace)
    assert (error.code, "leaves the zip" in str(error)) == ("outside_the_submission", True)


@pytest.mark.parametrize("mechanism", ["link", "storage", "virtual"])
def test_matlab_reference_to_other_file_is_rejected(fixture_workspace, tmp_path, mechanism):
    shape = (6, *saving.SHAPE[::-1])
    saving.save_v73(tmp_path / "private.mat", create_videos()["bear"], cells=False)
    directory = saving.save_stacks(
        fixture_workspace.write_submission("untrusted") / "masks", create_videos(), "mat v7.3"
    )
    with h5py.File(directory / "bear.mat", "w") as file:
        if mechanism == "link":
            file["result"] = h5py.ExternalLink(str(tmp_path / "private.mat"), "result")
        elif mechanism == "storage":
            file.create_dataset("result", shape, "u1", external=str(tmp_path / "private.mat"))
        else:
            layout = h5py.VirtualLayout(shape, float)
            layout[:] = h5py.VirtualSource(str(tmp_path / "private.mat"), "result", shape)
            file.create_virtual_dataset("result", layout)
    error = get_run_error(fixture_workspace)
    assert (error.code, "other files" in str(error)) == ("unreadable_files", True)


class TouchOnUnpickle:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickles_are_never_loaded(fixture_workspace, tmp_path):
    directory = saving.save_stacks(
        fixture_workspace.write_submission("untrusted") / "masks", create_videos(), "npy"
    )
    np.save(directory / "bear.npy", np.array([TouchOnUnpickle(tmp_path / "ran")]))
    (directory / "camel.npy").write_bytes(pickle.dumps(TouchOnUnpickle(tmp_path / "ran")))
    error = get_run_error(fixture_workspace)
    assert [problem.code for problem in error.problems] == ["unreadable_files"] * 2
    assert all(text in str(error) for text in ("bear.npy", "pickled", "camel.npy"))
    assert not (tmp_path / "ran").exists()


def test_yaml_runs_no_code(fixture_workspace, tmp_path):
    fixture_workspace.write_submission(
        "tagged", f"!!python/object/apply:os.mkdir ['{tmp_path / 'ran'}']"
    )
    fixture_workspace.write_submission("imported", "{baseline: os.system}")
    path = fixture_workspace.add_entry("templated").parent / "submission.yaml"
    path.write_text(path.read_text() + "name: '{{ 6 * 7 }}'\n")
    stderr = fixture_workspace.run_subprocess("build").stderr
    assert "remove the tag" in stderr
    assert "can't be 'os.system'" in stderr
    assert not (tmp_path / "ran").exists()
    assert "{{ 6 * 7 }}" in (fixture_workspace.site_directory / "index.html").read_text()


def encode_png_header(width, height, depth):
    def encode_chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", width, height, depth, 0, 0, 0, 0)
    parts = (
        encode_chunk(b"IHDR", header),
        encode_chunk(b"IDAT", zlib.compress(bytes(9999))),
        encode_chunk(b"IEND", b""),
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


def add_huge_image(depth):
    def modify(masks):
        (masks / "bear" / "00001.png").write_bytes(encode_png_header(60_000, 60_000, depth))

    return modify


def replace_bear(suffix, content):
    def modify(masks):
        (masks / "bear").rename(masks / "unused")
        (masks / f"bear.{suffix}").write_bytes(content())

    return modify


def encode_npy_header(shape):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        stream, {"descr": "|u1", "fortran_order": False, "shape": shape}
    )
    return stream.getvalue()


def encode_3_gb_mat():
    stream = io.BytesIO()
    scipy.io.savemat(stream, {})
    compressed = zlib.compress(struct.pack("<II", 14, 3 * 2**30) + bytes(9999))
    return stream.getvalue() + struct.pack("<II", 15, len(compressed)) + compressed


def encode_40_gb_hdf5():
    stream = io.BytesIO()
    with h5py.File(stream, "w") as file:
        file.create_dataset("result", (6, 200_000, 200_000), "u1", chunks=(1, 100, 100))
    return stream.getvalue()


def add_zip_bomb(masks):
    with zipfile.ZipFile(
        masks.parent / "m.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        with archive.open("bear/00000.png", "w") as member:
            for _ in range(limits.MAX_IMAGE_BYTES // 2**20 + 1):
                member.write(bytes(2**20))
        archive.writestr("camel/00000.png", "")
    (masks.parent / "submission.yaml").write_text("results: {zoo: {masks: m.zip}}")


def add_too_many_objects(masks):
    for number in range(limits.MAX_OBJECTS + 1):
        (masks / "objects" / str(number)).mkdir(parents=True)
        for frame in (masks / "bear").iterdir():
            os.link(frame, masks / "objects" / str(number) / frame.name)
    (masks / "bear").rename(masks / "unused")
    (masks / "objects").rename(masks / "bear")


def replace_yaml(text):
    return lambda masks: (masks.parent / "submission.yaml").write_text(text)


ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{depth}: &a{depth} [{f'*a{depth - 1}, ' * 9}]\n" for depth in range(1, 12)
)
BOMBS = {
    "8-bit image": add_huge_image(8),
    "1-bit image": add_huge_image(1),
    "frames": replace_bear("npy", lambda: encode_npy_header((10**9, *saving.SHAPE))),
    "array": replace_bear("npy", lambda: encode_npy_header((6, 10**5, 10**5))),
    "MATLAB v5": replace_bear("mat", encode_3_gb_mat),
    "MATLAB v7.3": replace_bear("mat", encode_40_gb_hdf5),
    "zip member": add_zip_bomb,
    "objects": add_too_many_objects,
    "YAML size": replace_yaml("notes: " + "x" * limits.MAX_YAML_BYTES),
    "YAML nesting": replace_yaml("notes: " + "[" * 200_000),
    "YAML aliases": replace_yaml(ALIASES),
    "YAML cycle": replace_yaml("notes: &self [*self]"),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_input_beyond_limit_is_rejected_within_2_gb(fixture_workspace, bomb):
    fixture_workspace.add_entry("honest")
    BOMBS[bomb](fixture_workspace.add_entry("untrusted"))
    process = fixture_workspace.run_subprocess(
        "run", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
    )
    assert process.returncode == 1
    assert "limit" in process.stderr.replace(str(fixture_workspace.root), "")
    assert [path.name for path in fixture_workspace.records_directory.iterdir()] == ["honest.jsonl"]
