"""Recover the pupil and limbus from a mask, for data that comes without circles."""

import cv2
import numpy as np

from irislatch.core.boundaries import Boundaries, Ellipse

TRIALS = 200
TOLERANCE = 0.025  # of the radius: real boundaries are slightly elliptical


def fit_boundaries(mask: np.ndarray) -> Boundaries | None:
    """Fit both circles to the mask's outline, leaving out the lids. None if it is no ring."""
    outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    if not outlines:
        return None
    points = np.concatenate(outlines)[:, 0].astype(int)
    hull = cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), cv2.convexHull(points), (1,))
    depth = cv2.distanceTransform(np.pad(hull, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    point_depth = depth[points[:, 1], points[:, 0]]
    inner = points[point_depth > 6]
    outer = points[point_depth < 3]
    if min(len(inner), len(outer)) < 30:
        return None
    pupil = _consensus(inner, enclosing=False)
    iris = _consensus(outer, enclosing=True)
    if pupil.distance_to(iris) > 0.25 * iris.radius or not 0.1 < pupil.radius / iris.radius < 0.85:
        return None
    # Outlines run through the last pixel of iris, half a pixel short of the edge.
    return Boundaries(
        pupil._replace(radius=pupil.radius - 0.5), iris._replace(radius=iris.radius + 0.5)
    )


def _consensus(points: np.ndarray, enclosing: bool) -> Ellipse:
    """RANSAC. Lids only cut into the iris, so nothing may lie outside an enclosing circle."""
    points = points.astype(np.float64)
    triples = points[np.random.default_rng(0).integers(len(points), size=(TRIALS, 3))]
    x, y, radius = _least_squares(triples)[..., None]
    outside = np.hypot(points[:, 0] - x, points[:, 1] - y) - radius
    tolerance = max(1.5, TOLERANCE * np.ptp(points[:, 0]) / 2)
    on_circle = np.abs(outside) < tolerance
    score = on_circle.sum(1)
    if enclosing:
        score -= 3 * (outside > tolerance).sum(1)
    score[radius[:, 0] > 0.75 * np.ptp(points, axis=0).max()] = -3 * len(points)
    best = score.argmax()
    # The best circle hugs one side of an ellipse. The flanks, which no lid reaches, center it.
    on_flank = np.abs(points[:, 1] - y[best]) < 0.5 * radius[best]
    chosen = on_circle[best] | (on_flank & (np.abs(outside[best]) < 3 * tolerance))
    return Ellipse(*_least_squares(points[chosen]).tolist())


def _least_squares(points: np.ndarray) -> np.ndarray:
    """x, y and radius of the circle nearest to each set of points (..., n, 2)."""
    terms = np.concatenate([2 * points, np.ones_like(points[..., :1])], axis=-1)
    x, y, rest = (np.linalg.pinv(terms) @ (points**2).sum(-1, keepdims=True))[..., 0].T
    return np.array([x, y, np.sqrt(np.abs(rest + x**2 + y**2))])
