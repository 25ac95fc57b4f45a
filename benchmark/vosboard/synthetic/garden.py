"""The default background, a flower bed below houses and trees, and the occluding tree trunks.

The garden is painted from back to front. Coordinates are in pixels of a 352x240 frame, whatever
the requested size.
"""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from vosboard.masks.mask import Rgb
from vosboard.synthetic.sprites import FloatArray, Sprite

_WIDTH, _HEIGHT = 352, 240

type _Color = tuple[float, float, float]
type _Point = tuple[float, float]

_YELLOW, _VIOLET, _CRIMSON = (250, 216, 38), (98, 62, 190), (196, 28, 46)
_WHITE, _PINK, _ORANGE = (244, 240, 232), (236, 116, 164), (246, 134, 32)
_FLOWER_COLORS = (_YELLOW, _VIOLET, _CRIMSON, _WHITE, _PINK, _ORANGE)
_LEAF_COLORS = ((62, 112, 44), (92, 140, 54), (48, 98, 58), (118, 152, 66))


class _Canvas:
    """Draws enlarged, because Pillow's shapes have no anti-aliasing."""

    def __init__(self, image: Image.Image) -> None:
        self._zoom = image.width / _WIDTH
        self._draw = ImageDraw.Draw(image)

    def draw_ellipse(
        self, x: float, y: float, rx: float, ry: float, color: _Color, light: float
    ) -> None:
        zoom = self._zoom
        box = ((x - rx) * zoom, (y - ry) * zoom, (x + rx) * zoom, (y + ry) * zoom)
        self._draw.ellipse(box, _scale_color(color, light))

    def draw_polygon(self, points: Sequence[_Point], color: _Color, light: float = 1.0) -> None:
        self._draw.polygon(self._scale_points(points), _scale_color(color, light))

    def draw_box(self, x: float, y: float, width: float, height: float, color: _Color) -> None:
        self.draw_polygon([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], color)

    def draw_line(
        self, points: Sequence[_Point], width: float, color: _Color, light: float
    ) -> None:
        self._draw.line(
            self._scale_points(points), _scale_color(color, light), round(width * self._zoom) or 1
        )

    def _scale_points(self, points: Sequence[_Point]) -> list[_Point]:
        return [(x * self._zoom, y * self._zoom) for x, y in points]


def draw_garden(size: tuple[int, int], random: np.random.Generator) -> Rgb:
    """Return an RGB image of a garden. `size` is (width, height)."""
    zoom = min(max(math.ceil(2 * max(size[0] / _WIDTH, size[1] / _HEIGHT)), 3), 12)
    image = _draw_sky(random).resize((_WIDTH * zoom, _HEIGHT * zoom), Image.Resampling.NEAREST)
    canvas = _Canvas(image)
    _draw_skyline(canvas, random)
    _draw_flower_bed(canvas, random)
    pixels = np.asarray(ImageOps.fit(image, size), np.float32)
    light_variation = 1 + 0.035 * generate_fractal_noise(size, (7, 7), 2, random)
    return (pixels * light_variation[..., None]).clip(0, 255).astype(np.uint8)


def _scale_color(color: _Color, light: float) -> tuple[int, int, int]:
    """Multiply `color` by `light`. Pillow clips each channel to 255."""
    return int(color[0] * light), int(color[1] * light), int(color[2] * light)


def _get_crest_y(x: float) -> float:
    """Return the y of the flower bed's upper edge at `x`."""
    return 104 - 0.085 * x


def _draw_sky(random: np.random.Generator) -> Image.Image:
    horizon_weight = np.linspace(0, 2.3, _HEIGHT).clip(max=1)[:, None, None]
    clear = (1 - horizon_weight) * (104, 150, 222) + horizon_weight * (206, 222, 242)
    noise = generate_fractal_noise((_WIDTH, _HEIGHT), (5, 9), 5, random)[..., None]
    cloud = 0.5 + 0.5 * np.tanh(1.8 * (noise - 0.35))
    return Image.fromarray(((1 - cloud) * clear + cloud * (246, 246, 249)).astype(np.uint8))


def _draw_skyline(canvas: _Canvas, random: np.random.Generator) -> None:
    x: float
    for x in range(0, _WIDTH + 12, 16):
        _draw_bush(
            canvas, x, _get_crest_y(x) - 9, 14, random.uniform(7, 13), (112, 140, 124), 50, random
        )
    for x in random.uniform(10, 170, 2):
        _draw_bare_tree(
            canvas, (x, _get_crest_y(x)), -math.pi / 2, random.uniform(16, 21), 7, random
        )
    for x in (*random.uniform(15, 165, 2), random.uniform(240, 270)):
        height = random.uniform(22, 31)
        _draw_bush(
            canvas,
            x,
            _get_crest_y(x) - height,
            random.uniform(8, 17),
            height,
            _LEAF_COLORS[1],
            500,
            random,
        )
    for x, width in ((random.uniform(160, 180), 48), (random.uniform(262, 280), 62)):
        _draw_house(canvas, x, _get_crest_y(x) - 2, width, random)
    for x in range(0, _WIDTH + 8, 9):
        _draw_bush(
            canvas, x, _get_crest_y(x) - 2, 8, random.uniform(3, 7), _LEAF_COLORS[0], 60, random
        )


def _draw_bush(
    canvas: _Canvas,
    x: float,
    y: float,
    rx: float,
    ry: float,
    color: _Color,
    tuft_count: int,
    random: np.random.Generator,
) -> None:
    canvas.draw_ellipse(x, y, 0.8 * rx, 0.85 * ry, color, 0.55)
    radius = min(2.2, 1.1 * math.sqrt(rx * ry / tuft_count))
    for turn, spread, sample in random.random((tuft_count, 3)).tolist():
        distance = math.sqrt(spread) * (0.85 + 0.25 * sample)
        across, down = distance * math.cos(math.tau * turn), distance * math.sin(math.tau * turn)
        light = 0.55 + 0.5 * sample - 0.2 * across - 0.18 * down
        canvas.draw_ellipse(x + rx * across, y + ry * down, radius, 0.75 * radius, color, light)


def _draw_bare_tree(
    canvas: _Canvas,
    root: _Point,
    heading: float,
    length: float,
    branch_depth: int,
    random: np.random.Generator,
) -> None:
    tip = (root[0] + length * math.cos(heading), root[1] + length * math.sin(heading))
    canvas.draw_line([root, tip], 0.12 * 1.5**branch_depth, (78, 64, 54), 1.6 - 0.09 * branch_depth)
    for side in (-1, 1) if branch_depth else ():
        bent = heading + side * random.uniform(0.1, 0.55)
        _draw_bare_tree(
            canvas, tip, bent, length * random.uniform(0.62, 0.88), branch_depth - 1, random
        )


def _draw_house(
    canvas: _Canvas, x: float, ground: float, width: float, random: np.random.Generator
) -> None:
    gable, eaves, ridge = 0.42 * width, ground - 0.46 * width, ground - 0.84 * width
    wall, tile = (232, 208, 164), (184, 92, 60)
    end = [(x - gable, ground + 6), (x - gable, eaves), (x - gable / 2, ridge), (x, eaves)]
    canvas.draw_polygon([*end, (x, ground + 6)], wall)
    canvas.draw_polygon(
        [(x, eaves), (x + width, eaves), (x + width, ground), (x, ground)], wall, 0.8
    )
    canvas.draw_line([(x, eaves + 1.5), (x + width, eaves + 1.5)], 3, wall, 0.5)
    courses, tiles = 12, 22
    for (course, column), light in np.ndenumerate(random.uniform(0.82, 1.14, (courses, tiles))):
        left = x - gable / 2 * (1 - course / courses) + column * (width + 2) / tiles
        top, drop = ridge + course * (eaves - ridge) / courses, (eaves - ridge) / courses
        canvas.draw_box(left, top, width / tiles + 0.3, drop, _scale_color(tile, 0.65))
        canvas.draw_box(
            left, top, width / tiles + 0.3, 0.6 * drop, _scale_color(tile, float(light))
        )
    canvas.draw_line([(x - gable - 1, eaves + 1), *end[2:]], 1.2, _WHITE, 1.0)
    canvas.draw_box(x + 0.5 * width, ridge - 5, 4, 9, (136, 76, 58))
    canvas.draw_box(x + 0.5 * width - 0.6, ridge - 6, 5.2, 1, (84, 70, 64))
    pane = 0.055 * width
    windows = [(x + fraction * width, eaves + 0.11 * width) for fraction in (0.12, 0.44, 0.76)]
    windows += [(x - gable / 2 - pane, eaves + rise * width) for rise in (-0.14, 0.11)]
    for left, top in windows:
        canvas.draw_box(left - 0.7, top - 0.7, 2 * pane + 1.4, 3 * pane + 1.4, _WHITE)
        for offset in (0, pane + 0.5):
            canvas.draw_box(left + offset, top, pane - 0.7, 3 * pane, (48, 60, 74))


def _draw_flower_bed(canvas: _Canvas, random: np.random.Generator) -> None:
    edge = [
        (0, _get_crest_y(0) + 1),
        (_WIDTH, _get_crest_y(_WIDTH) + 1),
        (_WIDTH, _HEIGHT),
        (0, _HEIGHT),
    ]
    canvas.draw_polygon(edge, (24, 36, 20))
    # Each band of the bed has one kind of flower, and its borders are sinusoidal.
    bands = [_FLOWER_COLORS[kind] for kind in (0, *random.permutation(len(_FLOWER_COLORS)))]
    border_phase = random.uniform(0, math.tau)
    below_crest = 0.0
    while below_crest < _HEIGHT - _get_crest_y(_WIDTH) + 8:
        radius = 0.8 + 0.021 * below_crest
        plants = random.random((round(_WIDTH / (3.3 * radius)), 9)).tolist()
        for plant_index, (across, down, *samples) in enumerate(plants):
            x = (plant_index + across) * _WIDTH / len(plants)
            y = _get_crest_y(x) + below_crest + 2 * radius * down
            _draw_leaves(canvas, x, y, radius, samples)
            if samples[0] < 0.8 - 0.0018 * below_crest:
                band = 3.6 * math.log(radius / 0.8) + 0.3 * math.sin(
                    x / 45 + border_phase + 2 * radius
                )
                band_jitter = 7 * samples[2] if samples[1] < 0.13 else 0.5 * samples[2]
                _draw_flower(
                    canvas,
                    x,
                    y - radius,
                    radius,
                    bands[int(band + band_jitter) % len(bands)],
                    samples,
                )
        below_crest += 1.05 * radius


def _draw_leaves(canvas: _Canvas, x: float, y: float, radius: float, samples: list[float]) -> None:
    for sample in samples[3 : 5 if radius < 1.5 else 7]:
        heading = math.tau * 7 * sample
        dx, dy = 2.6 * radius * math.cos(heading), 1.9 * radius * math.sin(heading)
        base, tip = (x, y + radius), (x + dx, y + radius + dy)
        for side, light in ((0.24, 0.45 + 0.75 * sample), (-0.24, 0.3 + 0.6 * sample)):
            edge = (x + dx / 2 - side * dy, y + radius + dy / 2 + side * dx)
            canvas.draw_polygon(
                [base, edge, tip], _LEAF_COLORS[int(97 * sample) % len(_LEAF_COLORS)], light
            )


def _draw_flower(
    canvas: _Canvas, x: float, y: float, radius: float, color: _Color, samples: list[float]
) -> None:
    radius *= 0.8 + 0.5 * samples[3]
    light, tilt = 0.78 + 0.27 * samples[4], 0.6 + 0.35 * samples[5]
    canvas.draw_ellipse(x + 0.2 * radius, y + 0.35 * radius, radius, tilt * radius, color, 0.3)
    if radius < 1.6:  # too far away to show petals
        canvas.draw_ellipse(x, y, radius, tilt * radius, color, light)
        return
    for petal in range(5):
        heading = math.tau * (petal / 5 + samples[6])
        dx, dy = 0.58 * radius * math.cos(heading), 0.58 * radius * tilt * math.sin(heading)
        petal_light = light * (0.95 - 0.22 * (dx + dy) / radius)
        canvas.draw_ellipse(x + dx, y + dy, 0.47 * radius, 0.47 * radius * tilt, color, petal_light)
    center_color = (110, 60, 16) if color in (_YELLOW, _ORANGE) else _YELLOW
    canvas.draw_ellipse(x, y, 0.2 * radius, 0.2 * radius * tilt, center_color, light)


def generate_fractal_noise(
    size: tuple[int, int], cells: tuple[int, int], octave_count: int, random: np.random.Generator
) -> FloatArray:
    """Return smooth noise of about unit variance. `cells` is the coarsest grid, as (x, y)."""
    total = np.zeros(size[::-1], np.float32)
    for octave in range(octave_count):
        grid = random.standard_normal((cells[1] << octave, cells[0] << octave), np.float32)
        total += 0.55**octave * np.asarray(Image.fromarray(grid).resize(size))
    return total


def draw_trunk(width: int, height: int, random: np.random.Generator) -> Sprite:
    """Return a slightly bent tree trunk, `width` pixels wide in every row and lit from the left."""
    sway = width // 8
    bend = np.rint(sway * (1 + np.tanh(generate_fractal_noise((1, height), (1, 3), 3, random))))
    across = 2 * (np.arange(width + 2 * sway) - bend + 0.5) / width - 1
    size = (across.shape[1], height)
    furrows = generate_fractal_noise(size, (width // 3 + 1, height // 22 + 1), 3, random)
    moss = generate_fractal_noise(size, (2, height // 30 + 1), 3, random).clip(0, 1)[..., None]
    roundness = np.sqrt((1 - across**2).clip(0))
    light = (0.42 + 0.55 * roundness - 0.3 * across) * (1.12 - 0.42 * np.exp(-3 * furrows**2))
    bark = (1 - moss) * (132, 112, 90) + moss * (112, 116, 78)
    return Sprite.from_image(
        (bark * light[..., None]).clip(0, 255).astype(np.uint8), np.abs(across) < 1
    )
