"""The fast PNG and zip readers, compared with Pillow and zipfile."""

import os
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

import saving
import vosboard
from vosboard.errors import MaskError
from vosboard.masks.colors import VOC_PALETTE
from vosboard.masks.io import images
from vosboard.masks.io.filesystem import open_directory

GRAY, RGB, PALETTE, GRAY_ALPHA, RGBA = 0, 2, 3, 4, 6
CHANNEL_COUNTS = {GRAY: 1, RGB: 3, PALETTE: 1, GRAY_ALPHA: 2, RGBA: 4}


@pytest.fixture
def hide_kornia(monkeypatch):
    """Return a function that makes kornia-rs look uninstalled until the test ends."""

    def hide_module():
        monkeypatch.setitem(sys.modules, "kornia_rs", None)
        images._import_kornia.cache_clear()
        assert images._import_kornia() is None

    yield hide_module
    images._import_kornia.cache_clear()


def read_raster(path):
    (file,) = open_directory(path).files.values()
    return images.ImageFrame(file).read(None)


def read_pixels(path):
    raster = read_raster(path)
    pixels = np.zeros(raster.shape, int)
    for (row, start, stop), value in zip(raster.runs, raster.values, strict=True):
        pixels[row, start:stop] = value
    assert len(raster.runs) == np.count_nonzero(pixels * np.diff(pixels, prepend=0))
    return pixels


def create_random_samples(depth, width, channel_count=1):
    """Return (9, width * channel_count) samples of `depth` bits, in runs of varying length."""
    rng = np.random.default_rng(width)
    lengths = rng.choice([1, 1, 2, 5, 40], 9 * width)
    samples = rng.integers(0, 2**depth, (len(lengths), channel_count))
    return samples.repeat(lengths, axis=0)[: 9 * width].reshape(9, -1)


def encode_png(samples, depth, color_type, chunks):
    """Encode any depth and color type, including those that Pillow can't write."""
    bits = samples[..., None] >> np.arange(depth)[::-1] & 1
    rows = np.packbits(bits.reshape(len(samples), -1).astype(np.uint8), axis=1)
    width = samples.shape[1] // CHANNEL_COUNTS[color_type]
    header = struct.pack(">IIBB3x", width, len(samples), depth, color_type)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        len(body).to_bytes(4) + name + body + zlib.crc32(name + body).to_bytes(4)
        for name, body in {b"IHDR": header, **chunks, b"IDAT": data, b"IEND": b""}.items()
    )


@pytest.mark.parametrize("depth", [1, 2, 4, 8])
@pytest.mark.parametrize("width", [1, 7, 8, 9, 33, 1001])
def test_packed_pixels_decode_at_any_depth_and_width(tmp_path, depth, width):
    pixels = create_random_samples(depth, width).astype(np.uint8)
    image = Image.fromarray(pixels)
    image.putpalette(VOC_PALETTE[: 2**depth].tobytes())
    image.save(tmp_path / "palette.png", bits=depth)
    assert (tmp_path / "palette.png").read_bytes()[24] == depth
    assert np.array_equal(read_pixels(tmp_path / "palette.png"), pixels)
    Image.fromarray(pixels % 2 > 0).save(tmp_path / "bits.png")
    assert np.array_equal(read_pixels(tmp_path / "bits.png"), pixels % 2)


@pytest.mark.parametrize("width", [1, 9, 33])
@pytest.mark.parametrize(
    ("color_type", "depth", "chunks"),
    [
        *((GRAY, depth, {}) for depth in (1, 2, 4, 8, 16)),
        *((GRAY, depth, {b"tRNS": b"\0\1"}) for depth in (1, 4, 8, 16)),
        *((PALETTE, depth, {b"PLTE": VOC_PALETTE[: 2**depth].tobytes()}) for depth in (1, 2, 4, 8)),
        (PALETTE, 4, {b"PLTE": VOC_PALETTE[:16].tobytes(), b"tRNS": b"\0"}),
        (PALETTE, 8, {b"PLTE": VOC_PALETTE[:5].tobytes()}),
        (PALETTE, 8, {b"PLTE": np.arange(256, dtype=np.uint8).repeat(3).tobytes()}),
        (RGB, 8, {}),
        (RGB, 8, {b"tRNS": bytes(6)}),
        (RGBA, 8, {}),
        (GRAY_ALPHA, 8, {}),
    ],
)
def test_pillow_fallback_gives_identical_raster(
    tmp_path, hide_kornia, color_type, depth, chunks, width
):
    pytest.importorskip("kornia_rs")
    samples = create_random_samples(depth, width, CHANNEL_COUNTS[color_type])
    (path := tmp_path / "mask.png").write_bytes(encode_png(samples, depth, color_type, chunks))
    expected = read_raster(path)
    hide_kornia()
    actual = read_raster(path)
    np.testing.assert_equal(actual._asdict(), expected._asdict())
    assert (actual.runs.dtype, actual.values.dtype) == (expected.runs.dtype, expected.values.dtype)


def test_score_works_without_kornia(tmp_path):
    truth = saving.save_frames(tmp_path / "truth", saving.create_moving_boxes())
    estimate = saving.save_frames(tmp_path / "method", saving.create_moving_boxes(lag=1))
    script = (
        "import sys; sys.modules['kornia_rs'] = None; import vosboard; "
        "print(vosboard.score(*sys.argv[1:], metrics='j', jobs=1)['method']['j'])"
    )
    stdout = subprocess.check_output([sys.executable, "-c", script, truth, estimate])
    assert float(stdout) == pytest.approx(7 / 9)


@pytest.mark.parametrize("has_kornia", [True, False])
@pytest.mark.parametrize("defect", ["header", "data", "truncated", "no palette"])
def test_corrupt_png_is_rejected(tmp_path, hide_kornia, has_kornia, defect):
    color_type = PALETTE if defect == "no palette" else GRAY
    content = bytearray(encode_png(np.eye(8, dtype=int), 1, color_type, {}))
    if defect == "header":  # Rewriting the header as 8-bit must not repair its checksum.
        content[19] = 7
    elif defect == "data":
        content[45] ^= 1
    elif defect == "truncated":
        del content[50:]
    (path := tmp_path / "mask.png").write_bytes(content)
    if not has_kornia:
        hide_kornia()
    with pytest.raises(MaskError) as error:
        read_raster(path)
    assert error.value.code == "unreadable_files"


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_files_and_zip_members_of_any_size_and_name_length_are_read(tmp_path, compression):
    contents = {"a" * length: os.urandom(size) for length, size in [(1, 0), (9, 2**16), (700, 99)]}
    with zipfile.ZipFile(tmp_path / "all.zip", "w", compression) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
            (tmp_path / "file").write_bytes(content)
            assert open_directory(tmp_path / "file").files["file"].read(2**20) == content
    files = open_directory(tmp_path / "all.zip").files
    assert {name: file.read(2**20) for name, file in files.items()} == contents


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs Linux's /proc/self/fd")
def test_score_closes_all_files(tmp_path):
    videos = {"a": saving.create_moving_boxes(), "b": saving.create_moving_boxes()}
    truth = saving.create_zip(saving.save_videos(tmp_path / "truth", videos))
    np.savez(tmp_path / "all.npz", **videos)
    stacks = saving.create_zip(saving.save_stacks(tmp_path / "stacks", videos, "npy"))
    vosboard.score(truth, [tmp_path / "all.npz", stacks], metrics="j")
    open_paths = [os.path.realpath(entry.path) for entry in os.scandir("/proc/self/fd")]
    assert not [path for path in open_paths if path.startswith(str(tmp_path))]
