"""Conversion of the outlines of compartments and masks to pixel masks and arenas."""

import cv2
import numpy as np

from danioflow.core.recording import Arena
from danioflow.tracking.tank.settings import Compartment, Outline, TankOutline


def _expand_corners(outline: Outline) -> np.ndarray:
    """Return all corners of `outline`, in which two points denote a rectangle."""
    (left, top), (right, bottom) = outline[:2]
    rectangle = (left, top), (right, top), (right, bottom), (left, bottom)
    return np.array(rectangle if len(outline) == 2 else outline, float)


def create_mask(outline: Outline, shape: tuple[int, ...], is_round: bool = False) -> np.ndarray:
    """Return a boolean image of `shape` that is True inside `outline` (px), or its incircle."""
    corners = _expand_corners(outline)
    if is_round:
        circle, angles = create_arena("", outline), np.linspace(0, 2 * np.pi, 180)
        corners = circle.radius * np.c_[np.cos(angles), np.sin(angles)] + (circle.x, circle.y)
    vertices = np.rint(corners.clip(-1e5, 1e5)).astype(np.int32)
    return cv2.fillPoly(np.zeros(shape, np.uint8), [vertices], (1,)) > 0


def create_arena(
    name: str, outline: Outline, px_per_unit: float = 1.0, is_round: bool = False
) -> Arena:
    """Return `outline` (px) or its incircle as an arena, with lengths divided by `px_per_unit`."""
    corners = _expand_corners(outline) / px_per_unit
    x, y = ((corners.min(axis=0) + corners.max(axis=0)) / 2).tolist()
    radius = float(np.ptp(corners, axis=0).max() / 2)
    if is_round:
        return Arena(name, "circle", x, y, radius)
    return Arena(name, "polygon", x, y, radius, tuple(map(tuple, corners.tolist())))


def is_circle(compartment: Compartment) -> bool:
    return isinstance(compartment, TankOutline) and compartment.shape == "circle"
