"""Image files: mask frames, video frames, and label images that are written as PNG.

Common kinds of PNG are decoded by kornia-rs, which is up to ten times as fast as Pillow. Where it
is not installed, Pillow gives identical rasters.
"""

import struct
import warnings
import zlib
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from vosboard import limits
from vosboard.errors import MaskError, create_mask_error
from vosboard.masks.colors import VOC_PALETTE, pack_palette
from vosboard.masks.io.filesystem import PAGED_SUFFIXES, File, create_read_error, wrap_read_errors
from vosboard.masks.mask import Labels, Rgb, Shape, scan_runs, validate_shape
from vosboard.masks.raster import Raster, WrongSizeError, create_raster
from vosboard.masks.rle import unpack_runs
from vosboard.optional import is_installed

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow would also accept formats whose decoders start other programs.
_PILLOW_FORMATS = ("PNG", "JPEG", "BMP", "PPM", "TIFF", "GIF")
_MAX_JPEG_CHROMA = 16

_PNG_PREFIX = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_PNG_HEADER = struct.Struct(">IIBB3s")
_HEADER_START, _HEADER_END = len(_PNG_PREFIX), len(_PNG_PREFIX) + _PNG_HEADER.size + 4
_PNG_GRAY, _PNG_RGB, _PNG_PALETTE, _PNG_RGBA = 0, 2, 3, 6
_IDENTITY_PALETTE = bytes(level for level in range(256) for _ in "rgb")


class ImageFrame(NamedTuple):
    """A `Frame` in an image file."""

    file: File

    def __str__(self) -> str:
        return str(self.file)

    def fingerprint(self) -> bytes:
        with wrap_read_errors(self.file):
            return self.file.read(limits.MAX_IMAGE_BYTES)

    def read(self, expected_shape: Shape | None) -> Raster:
        try:  # The context manager of the other methods is too slow for every frame.
            return _decode_image(self.file, expected_shape)
        except MaskError, WrongSizeError:
            raise
        except Exception as error:
            raise create_read_error(self.file, error) from error

    def read_shape(self) -> Shape:
        """Return the shape without decoding the pixels."""
        with wrap_read_errors(self.file):
            content = self.file.read(limits.MAX_IMAGE_BYTES)
            return _parse_png_shape(content) or _open_image(content).size[::-1]

    def read_rgb(self) -> Rgb:
        with wrap_read_errors(self.file):
            return np.asarray(_open_image(self.file.read(limits.MAX_IMAGE_BYTES)).convert("RGB"))


def is_photograph(file: File) -> bool:
    """Return whether an image has more than 256 colors."""
    with wrap_read_errors(file):
        image = _open_image(file.read(limits.MAX_IMAGE_BYTES))
        return image.mode.startswith("RGB") and image.convert("RGB").getcolors(256) is None


def count_pages(file: File) -> int:
    if file.suffix not in PAGED_SUFFIXES:
        return 1
    with wrap_read_errors(file):
        return int(getattr(_open_image(file.read(limits.MAX_LOADED_BYTES)), "n_frames", 1))


def read_pages(file: File) -> Iterator[Raster]:
    """Yield the pages of a TIFF or a GIF."""
    from PIL import ImageSequence

    for page in ImageSequence.Iterator(image := _open_image(file.read(limits.MAX_LOADED_BYTES))):
        validate_shape(page.height, page.width)
        # Pillow keeps the indices of only a GIF's first page, so all pages are read as colors.
        yield _convert_image(page.convert("RGB") if image.format == "GIF" else page, file)


def write_labels(path: Path, labels: Labels) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_labels(labels))


def encode_labels(labels: Labels) -> bytes:
    """Return a PNG with the VOC palette, or a 16-bit gray PNG if an id exceeds 255."""
    from PIL import Image

    image = Image.fromarray(labels.astype(np.uint16 if labels.max() > 255 else np.uint8))
    if image.mode == "L":
        image.putpalette(VOC_PALETTE.tobytes())
    image.save(content := BytesIO(), "PNG", compress_level=3)
    return content.getvalue()


def _decode_image(file: File, expected_shape: Shape | None) -> Raster:
    content = file.read(limits.MAX_IMAGE_BYTES)
    if shape := _parse_png_shape(content):
        if expected_shape not in (None, shape):
            raise WrongSizeError(shape)
        if (kornia := _import_kornia()) and (raster := _decode_png(kornia, content, shape)):
            return raster
        _open_image(content).verify()  # Pillow's decoder ignores checksums.
    image = _open_image(content)
    if expected_shape not in (None, shape := (image.height, image.width)):
        raise WrongSizeError(shape)
    if image.format in ("TIFF", "GIF") and getattr(image, "is_animated", False):
        raise ValueError("it has several pages, while the files beside it hold one frame each")
    return _convert_image(image, file)


def _open_image(content: bytes) -> Image:
    from PIL import Image, UnidentifiedImageError

    if not content:
        raise ValueError("the file is empty")
    if content.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer; run `git lfs pull`")
    try:
        with warnings.catch_warnings(action="ignore"):  # `validate_shape` rejects large images.
            image = Image.open(BytesIO(content), formats=_PILLOW_FORMATS)
    except UnidentifiedImageError:
        raise ValueError("it is not a whole PNG, BMP, TIFF, GIF, PGM or JPEG image") from None
    validate_shape(image.height, image.width)
    return image


def _convert_image(image: Image, file: File) -> Raster:
    is_jpeg = image.format == "JPEG"
    if image.mode in ("CMYK", "YCbCr", "PA"):
        image = image.convert("RGB")
    pixels = np.asarray(image)
    if image.mode == "P":
        return _attach_palette(create_raster(pixels), bytes(image.getpalette() or ()))
    if not is_jpeg:
        return create_raster(pixels)
    luma = np.asarray(image.convert("L"))
    if pixels.ndim == 3 and abs(pixels - luma[..., None].astype(np.int16)).max() > _MAX_JPEG_CHROMA:
        raise create_mask_error(
            "blended_colours",
            f"{file} is a colour JPEG, whose compression blends the colours",
            "Save the masks as PNG, in flat colours or with a palette.",
        )
    return create_raster(luma, "jpeg")


def _attach_palette(raster: Raster, palette: bytes) -> Raster:
    """Return a raster of indices with its colors. Under the identity palette it stays gray."""
    if not palette:
        raise ValueError("it has no palette")
    if palette == _IDENTITY_PALETTE:
        return raster
    return Raster("palette", *raster[1:5], _pack_padded_palette(palette))


@lru_cache(maxsize=64)
def _pack_padded_palette(palette: bytes) -> tuple[int, ...]:
    return tuple(pack_palette(palette.ljust(768, b"\0")))


@cache
def _import_kornia() -> Any:
    """Return the module `kornia_rs.io`, or None if it is not installed."""
    return import_module("kornia_rs").io if is_installed("kornia_rs") else None


def _parse_png_shape(content: bytes) -> Shape | None:
    """Return the shape in a PNG's header, or None if `content` is not a PNG."""
    if not content.startswith(_PNG_PREFIX) or len(content) < _HEADER_END:
        return None
    width, height, *_ = _PNG_HEADER.unpack_from(content, _HEADER_START)
    return validate_shape(height, width)


def _decode_png(kornia: Any, content: bytes, shape: Shape) -> Raster | None:
    """Return the raster, or None for a rare kind of PNG, which is left to Pillow."""
    *_, depth, color_type, methods = _PNG_HEADER.unpack_from(content, _HEADER_START)
    if depth == 16 and color_type == _PNG_GRAY:
        return create_raster(kornia.decode_image_png_u16(content, shape, "mono")[..., 0])
    if depth == 8 and color_type in (_PNG_RGB, _PNG_RGBA):
        mode = "rgb" if color_type == _PNG_RGB else "rgba"
        return create_raster(kornia.decode_image_png_u8(content, shape, mode))
    if color_type not in (_PNG_GRAY, _PNG_PALETTE) or depth not in (1, 2, 4, 8):
        return None
    if depth == 8:
        runs, values = scan_runs(kornia.decode_image_png_u8(content, shape, "mono")[..., 0])
    elif any(methods):  # An interlaced file packs each pass separately.
        return None
    else:
        packed_shape = shape[0], -(-shape[1] * depth // 8)
        packed_content = _rewrite_header_as_8_bit(content, packed_shape, color_type)
        packed_pixels = kornia.decode_image_png_u8(packed_content, packed_shape, "mono")[..., 0]
        runs, values = unpack_runs(*scan_runs(packed_pixels), depth, shape[1])
    if color_type == _PNG_PALETTE:
        raster = Raster.from_values("gray", shape, runs, values)
        return _attach_palette(raster, _find_png_palette(content))
    if 1 < depth < 8:
        values = values * (255 // (2**depth - 1))
    return Raster.from_values("bit" if depth == 1 else "gray", shape, runs, values)


def _find_png_palette(content: bytes) -> bytes:
    offset = _HEADER_END
    while offset < len(content):
        length = int.from_bytes(content[offset : offset + 4])
        if content.startswith(b"PLTE", offset + 4):
            return content[offset + 8 : offset + 8 + min(length, 768)]
        offset += length + 12
    return b""


def _rewrite_header_as_8_bit(content: bytes, shape: Shape, color_type: int) -> bytes:
    """Declare each byte to be one pixel. PNG's row filters work on bytes at either depth."""
    chunk = content[_HEADER_START - 4 : _HEADER_END - 4]
    if zlib.crc32(chunk).to_bytes(4) != content[_HEADER_END - 4 : _HEADER_END]:
        raise ValueError("its header fails its checksum")
    chunk = b"IHDR" + _PNG_HEADER.pack(shape[1], shape[0], 8, color_type, bytes(3))
    return _PNG_PREFIX[:-4] + chunk + zlib.crc32(chunk).to_bytes(4) + content[_HEADER_END:]
