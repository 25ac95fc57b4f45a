"""A 1970s taxi, seen from above and behind, ray-marched from a distance field.

The model is in meters: x runs from tail to nose, y from the center line outwards, z upwards.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from vosboard.synthetic.sprites import FloatArray, Sprite

# With this view the car points along (3, -1) on the screen, as the paper's does.
_YAW, _PITCH = np.radians(36), np.radians(25)
_VIEW_WIDTH, _VIEW_HEIGHT = 5.0, 3.1
_SUN = np.array([-0.30, -0.45, 0.84], np.float32)

_AXLE, _WHEEL_RADIUS, _WAIST, _ROOF = 1.33, 0.34, 0.93, 1.43
_MARCH_STEPS, _CONTACT = 48, 0.006

_GLASS, _RUBBER, _CHROME = (30, 42, 54), (26, 26, 28), (196, 200, 206)
_RED_LAMP, _AMBER_LAMP, _YELLOW = (205, 22, 24), (250, 150, 30), (255, 208, 40)


def draw_car(color: tuple[int, int, int], width: int, *, faces_left: bool = False) -> Sprite:
    """Return the car painted in `color`, with enough detail for a width of `width` pixels."""
    hit, points, normals = _march_rays(256 if width <= 140 else 768)
    albedo, glass = _assign_materials(points, normals, color)
    image = np.zeros((*hit.shape, 3), np.uint8)
    image[hit] = _apply_lighting(albedo, glass, points, normals).clip(0, 255)
    return (
        Sprite.from_image(image[:, ::-1], hit[:, ::-1])
        if faces_left
        else Sprite.from_image(image, hit)
    )


def _measure_rounded_box(radius: float, *face_distances: FloatArray) -> FloatArray:
    """Return the signed distance to a rounded box, given that to each pair of its faces."""
    squares = sum(np.maximum(distance + radius, 0) ** 2 for distance in face_distances)
    inside = np.minimum(np.maximum.reduce(face_distances) + radius, 0)
    return np.asarray(np.sqrt(squares) + inside - radius, np.float32)


def _measure_axle_distance(x: FloatArray, z: FloatArray) -> FloatArray:
    return np.asarray(np.sqrt((np.abs(x) - _AXLE) ** 2 + (z - _WHEEL_RADIUS) ** 2))


def _measure_windshield_distance(x: FloatArray, z: FloatArray) -> FloatArray:
    """Return the signed distance to the sloping rear window or windshield."""
    rise = z - _WAIST
    return np.asarray(0.74 * np.maximum(-1.36 + 0.92 * rise - x, x - 0.98 + 0.95 * rise))


def _measure_part_distances(points: FloatArray) -> list[FloatArray]:
    """Return the signed distances to the body, cabin, wheels, bumpers, sign and mirrors."""
    x, y, z = points[0], np.abs(points[1]), points[2]
    axle_distance, center_distance = _measure_axle_distance(x, z), np.abs(x)
    body = _measure_rounded_box(
        0.11,
        center_distance - 2.2 + 0.1 * y * y,
        y - 0.88 + 0.012 * x * x + 0.35 * (z - 0.62) ** 2,
        np.maximum(z - _WAIST - 0.04 + 0.022 * x * x + 0.06 * y * y, 0.24 - z),
    )
    body = np.maximum(body, np.minimum(_WHEEL_RADIUS + 0.06 - axle_distance, y - 0.55))
    cabin = _measure_rounded_box(
        0.09,
        _measure_windshield_distance(x, z) + 0.1 * y * y,
        y - 0.79 + 0.32 * (z - _WAIST),
        np.maximum(z - _ROOF + 0.07 * y * y + 0.04 * (x + 0.2) ** 2, 0.7 - z),
    )
    wheels = _measure_rounded_box(0.05, axle_distance - _WHEEL_RADIUS, np.abs(y - 0.75) - 0.12)
    bumpers = _measure_rounded_box(
        0.05,
        np.abs(center_distance - 2.02 + 0.08 * y * y) - 0.27,
        y - 0.87,
        np.abs(z - 0.43) - 0.055,
    )
    sign = _measure_rounded_box(
        0.03, np.abs(x + 0.05) - 0.08, y - 0.26, np.abs(z - _ROOF - 0.06) - 0.1
    )
    mirrors = _measure_rounded_box(
        0.03, np.abs(x - 0.68) - 0.04, np.abs(y - 0.87) - 0.1, np.abs(z - 1) - 0.055
    )
    return [body, cabin, wheels, bumpers, sign, mirrors]


def _measure_distance(points: FloatArray) -> FloatArray:
    return np.asarray(np.minimum.reduce(_measure_part_distances(points)))


def _get_camera_axes() -> FloatArray:
    """Return the camera's right, up and view directions in the car's coordinates."""
    right = np.array([np.cos(_YAW), -np.sin(_YAW), 0])
    view_direction = np.array([np.sin(_YAW), np.cos(_YAW), -np.tan(_PITCH)]) * np.cos(_PITCH)
    return np.array([right, np.cross(right, view_direction), view_direction], np.float32)


@lru_cache(maxsize=2)
def _march_rays(column_count: int) -> tuple[NDArray[np.bool_], FloatArray, FloatArray]:
    """Return which pixels hit the car, and the (3, n) points and normals of the hits."""
    row_count = round(column_count * _VIEW_HEIGHT / _VIEW_WIDTH)
    right, up, view_direction = _get_camera_axes()[..., None]
    down, across = np.indices((row_count, column_count), np.float32).reshape(2, -1) * (
        _VIEW_WIDTH / column_count
    )
    points = (
        right * (across - _VIEW_WIDTH / 2) + up * (_VIEW_HEIGHT / 2 - down) - 2.4 * view_direction
    )
    points[2] += 0.62
    hit = np.zeros(row_count * column_count, np.bool_)
    active_indices = np.arange(row_count * column_count)
    for _ in range(_MARCH_STEPS):
        ray_points = points.take(active_indices, axis=1)
        distance = _measure_distance(ray_points)
        points[:, active_indices] = ray_points + 0.9 * distance * view_direction
        hit[active_indices] = distance < 3 * _CONTACT  # a grazing ray may never get nearer
        active_indices = active_indices[(distance > _CONTACT) & (distance < 3)]
    points = np.ascontiguousarray(points[:, hit])
    offsets = 0.004 * np.eye(3, dtype=np.float32)[..., None]
    normals = np.array(
        [
            _measure_distance(points + offset) - _measure_distance(points - offset)
            for offset in offsets
        ]
    )
    normals /= np.linalg.norm(normals, axis=0) + 1e-9
    return hit.reshape(row_count, column_count), points, normals


def _is_near(values: FloatArray, center: float, tolerance: float) -> NDArray[np.bool_]:
    return np.asarray(np.abs(values - center) < tolerance)


def _assign_materials(
    points: FloatArray, normals: FloatArray, paint: tuple[int, int, int]
) -> tuple[FloatArray, NDArray[np.bool_]]:
    """Return each point's albedo, and whether it is glass."""
    x, y, z = points[0], np.abs(points[1]), points[2]
    nearest = np.argmin(_measure_part_distances(points), axis=0)
    body, cabin, wheel, bumper, sign, mirror = (nearest == part for part in range(6))
    flank, tail = body & (np.abs(normals[1]) > 0.6), body & (x < -2.02)
    axle_distance = _measure_axle_distance(x, z)
    side_glass = (np.abs(normals[1]) > 0.8) & (_measure_windshield_distance(x, z) < -0.15)
    screen = (np.abs(normals[0]) > 0.5) & (y < 0.66 - 0.32 * (z - _WAIST))
    glass = cabin & _is_near(z, 1.15, 0.165) & ((side_glass & ~_is_near(x, -0.17, 0.04)) | screen)
    door_seams = _is_near(x, -0.17, 0.012) | _is_near(x, 0.84, 0.012) | _is_near(x, -1.05, 0.012)
    trunk_seams = (_is_near(y, 0.63, 0.01) & (x < -1.45)) | (_is_near(x, -1.45, 0.012) & (y < 0.63))
    checkers = (np.floor(x / 0.085) + np.floor((z - 0.7) / 0.06)) % 2 == 0
    seam = tuple(0.55 * channel for channel in paint)
    albedo = np.full((len(x), 3), paint, np.float32)
    for region, color in [
        ((flank & door_seams) | (body & trunk_seams & (z > 0.7)), seam),
        (flank & _is_near(z, 0.64, 0.06) & _is_near(x, -0.05, 0.85) & checkers, _RUBBER),
        (
            flank & _is_near(z, 0.8, 0.018) & (_is_near(x, 0, 0.08) | _is_near(x, -0.88, 0.08)),
            _RUBBER,
        ),
        (body & ((z < 0.3) | (axle_distance < _WHEEL_RADIUS + 0.075)), _RUBBER),
        (tail & _is_near(z, 0.64, 0.075) & (y > 0.38), _RED_LAMP),
        (tail & _is_near(z, 0.64, 0.075) & (y > 0.72), _AMBER_LAMP),
        (tail & _is_near(z, 0.62, 0.085) & (y < 0.28), _RUBBER),
        (tail & _is_near(z, 0.62, 0.06) & (y < 0.25), (235, 225, 150)),
        (flank & _is_near(z, 0.64, 0.05) & (x > 1.95), _AMBER_LAMP),
        (glass, _GLASS),
        (wheel | mirror, _RUBBER),
        (
            bumper | (wheel & (axle_distance < 0.2) & ~_is_near(axle_distance, 0.125, 0.018)),
            _CHROME,
        ),
        (bumper & _is_near(z, 0.42, 0.022), _RUBBER),
        (sign, _YELLOW),
        (sign & _is_near(z, _ROOF + 0.08, 0.035) & (y < 0.19) & (y % 0.1 > 0.03), (70, 55, 20)),
    ]:
        albedo[region] = color
    return albedo, glass


def _apply_lighting(
    albedo: FloatArray, glass: NDArray[np.bool_], points: FloatArray, normals: FloatArray
) -> FloatArray:
    view_direction = _get_camera_axes()[2]
    ambient_occlusion = (_measure_distance(points + 0.14 * normals) / 0.14).clip(0, 1)
    skylight = (0.53 + 0.1 * normals[2]) * (0.55 + 0.45 * ambient_occlusion)
    skylight *= (0.7 + 0.45 * points[2]).clip(max=1)  # less of the sky is seen near the ground
    sunlight = 0.42 * (_SUN @ normals).clip(0)
    light = np.outer(skylight, (0.96, 1.0, 1.07)) + np.outer(sunlight, (1.05, 1.0, 0.9))
    reflected = view_direction[:, None] - 2 * (view_direction @ normals) * normals
    specular = 70 * (_SUN @ reflected).clip(0) ** 24
    sky_in_glass = glass * (2.4 * (points[2] - 1.0) + 0.3 * np.sin(4 * points[:2].sum(0))).clip(0)
    colors = albedo * light + specular[:, None] + np.outer(sky_in_glass, (52, 68, 84))
    return np.asarray(colors, np.float32)
