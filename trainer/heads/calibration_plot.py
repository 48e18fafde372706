"""Draws the calibration image for TensorBoard. Importing a plotting library would outlast a small run."""

import numpy as np

SIDE = 240
_MARGIN = 8
_POINTS = 10
_GRID, _DIAGONAL, _CURVE = (232, 232, 232), (150, 150, 150), (31, 104, 196)


def calibration_plot(rows: np.ndarray, predicted: np.ndarray, clicks: np.ndarray) -> np.ndarray:
    """Observed click rate (up) against predicted (right) for each tenth of the rows, as uint8 RGB.

    Both axes run from zero to the largest rate, so a calibrated model lies on the grey diagonal.
    The arguments are sums for each bin, by rising score.
    """
    tenth = np.minimum((rows.cumsum() - rows / 2) / rows.sum() * _POINTS, _POINTS - 1).astype(int)
    rows, predicted, clicks = (np.bincount(tenth, sums) for sums in (rows, predicted, clicks))
    points = np.stack([predicted, clicks], axis=1)[rows > 0] / rows[rows > 0, None]
    points /= points.max() or 1
    image = np.full((SIDE, SIDE, 3), 255, np.uint8)
    for at in np.linspace(0, 1, 5):
        _draw(image, np.linspace((at, 0), (at, 1), SIDE), _GRID)
        _draw(image, np.linspace((0, at), (1, at), SIDE), _GRID)
    _draw(image, np.linspace((0, 0), (1, 1), SIDE), _DIAGONAL)
    _draw(image, np.linspace(points[:-1], points[1:], SIDE).reshape(-1, 2), _CURVE)
    _draw(image, points, _CURVE, radius=2)
    return image


def _draw(image: np.ndarray, points: np.ndarray, colour: tuple[int, int, int], radius: int = 0) -> None:
    x, y = (_MARGIN + np.rint(points * (SIDE - 1 - 2 * _MARGIN)).astype(int)).T
    near = np.arange(-radius, radius + 1)
    image[SIDE - 1 - y[:, None, None] + near[:, None], x[:, None, None] + near] = colour
