"""Bounds on input, set above real use, past which it is refused before it is unpacked."""

MAX_SIDE = 12_288  # also keeps every Chamfer distance within 16 bits
MAX_PIXELS = 8192 * 8192
MAX_FRAMES = 200_000
MAX_OBJECTS = 4096
MAX_ID = 65_535
MAX_PANELS = 600  # on one page of a figure
MAX_FILES = 5_000_000
MAX_IMAGE_BYTES = 256 * 2**20
MAX_LOADED_BYTES = 2**30  # a file or an array that has to be held whole
MAX_JSON_BYTES = 128 * 2**20
MAX_UNPACKED_BYTES = 256 * 2**30
MAX_SHEET_BYTES = 64 * 2**20
MAX_YAML_BYTES = 2**20
MAX_YAML_DEPTH = 20
MAX_YAML_VALUES = 200_000
