"""Directories and zips: member names, lazy listing and guards."""

import os
import struct
import unicodedata
import zipfile
import zlib

import pytest

import saving
import vosboard
from assertions import expect_error
from vosboard import limits
from vosboard.masks.io.filesystem import open_directory
from vosboard.masks.patterns import match_path

UTF8_FLAG = 0x800


def write_zip(path, raw_name, *, flags=0, unicode_path=None, content=b"mask"):
    """Write a zip with one member whose name is stored as exactly the bytes `raw_name`."""
    placeholder = b"#" * len(raw_name)
    member = zipfile.ZipInfo(placeholder.decode())
    if unicode_path:
        field = struct.pack("<BL", 1, zlib.crc32(raw_name)) + unicode_path.encode()
        member.extra = struct.pack("<HH", 0x7075, len(field)) + field
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(member, content)
    data = bytearray(path.read_bytes().replace(placeholder, raw_name))
    for flags_offset in (6, data.rindex(b"PK\1\2") + 8):
        struct.pack_into("<H", data, flags_offset, flags)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize(
    ("name", "raw_name", "flags", "has_unicode_path"),
    [
        ("café 熊", "café 熊".encode(), UTF8_FLAG, False),
        ("café 熊", "café 熊".encode(), 0, False),
        ("café", unicodedata.normalize("NFD", "café").encode(), 0, False),
        ("café", "café".encode("cp437"), 0, False),
        ("медведь", "медведь".encode("cp866"), 0, True),
        ("熊", b"_", 0, True),
    ],
    ids=["flagged", "unflagged", "macOS", "cp437", "Unicode Path", "Unicode Path over ASCII"],
)
@pytest.mark.parametrize("size", [4, 2**24 + 1], ids=["buffered", "streamed"])
def test_zip_member_name_is_decoded(tmp_path, name, raw_name, flags, has_unicode_path, size):
    path = write_zip(
        tmp_path / "masks.zip",
        raw_name + b"/0.png",
        flags=flags,
        unicode_path=f"{name}/0.png" if has_unicode_path else None,
        content=bytes(size),
    )
    directory = open_directory(path)
    assert directory.name == name
    assert len(directory.files["0.png"].open().read()) == size


def test_cp437_directory_entry_merges_with_utf8_members(tmp_path):
    """Python's own `shutil.make_archive` writes this mixture."""
    path = write_zip(tmp_path / "masks.zip", "café au lait/".encode("cp437"), content=b"")
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("café au lait/0.png", b"mask")
    directory = open_directory(path)
    assert (directory.name, list(directory.files)) == ("café au lait", ["0.png"])


def test_only_accessed_directories_are_listed(tmp_path, monkeypatch):
    videos = dict.fromkeys(["bear", "cat", "dog"], saving.create_moving_boxes())
    truth = saving.save_videos(tmp_path / "truth", {"bear": videos["bear"]})
    method = saving.save_videos(tmp_path / "method", videos)
    saving.save_videos(truth / "JPEGImages", videos)
    listed_paths, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed_paths.append(path) or scandir(path))
    vosboard.score(truth, method, metrics="j", jobs=1)
    assert str(method / "bear") in listed_paths
    assert not {str(method / "dog"), str(truth / "JPEGImages" / "dog")} & set(listed_paths)


def test_disk_and_zip_have_the_same_entries_and_parents(tmp_path):
    for name in ("a/b/1.png", "a/b/0.png", "a-b/0.png", "a/.hidden", "__MACOSX/0.png"):
        (path := tmp_path / "root" / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    for path in (tmp_path / "root", saving.create_zip(tmp_path / "root", wrapper=False)):
        root = open_directory(path)
        assert list(root.subdirectories) == ["a", "a-b"]
        assert not root.subdirectories["a"].files
        directory = root.subdirectories["a"].subdirectories["b"]
        assert (list(directory.files), directory.parent.name) == (["0.png", "1.png"], "a")
    assert (root.path, root.parent) == (None, None)


@pytest.mark.parametrize("name", ["../0.png", "a/../../0.png", "a/..", "/a/0.png", "..\\0.png"])
def test_zip_member_outside_the_zip_is_rejected(tmp_path, name):
    with expect_error("outside_the_submission"):
        open_directory(write_zip(tmp_path / "masks.zip", name.encode()))


def test_encrypted_zip_member_is_rejected(tmp_path):
    with expect_error("unreadable_files", "0.png"):
        open_directory(write_zip(tmp_path / "masks.zip", b"0.png", flags=1))


def test_link_in_unscored_directory_is_rejected_for_untrusted_input(tmp_path):
    (directory := tmp_path / "submission" / "a" / "b").mkdir(parents=True)
    (tmp_path / "secret.png").touch()
    (directory / "0.png").symlink_to(tmp_path / "secret.png")
    assert match_path(tmp_path / "submission").has_masks()
    with expect_error("outside_the_submission", "0.png"):
        match_path(tmp_path / "submission", within=tmp_path / "submission")


def test_link_cycle_is_listed_once(tmp_path):
    (tmp_path / "0.png").touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    assert len(list(open_directory(tmp_path).iterate_files())) == 1


def test_file_limit_counts_across_directories(tmp_path, monkeypatch):
    root = saving.save_videos(tmp_path / "root", dict.fromkeys("ab", saving.create_moving_boxes()))
    monkeypatch.setattr(limits, "MAX_FILES", 10)
    for path in (root, saving.create_zip(root)):
        with expect_error("limit_exceeded"):
            list(open_directory(path).iterate_files())


def test_depth_limit(tmp_path):
    (root := tmp_path / "root").joinpath(*"a" * 34).mkdir(parents=True)
    for path in (root, saving.create_zip(root)):
        with expect_error("limit_exceeded"):
            list(open_directory(path).iterate_files())
