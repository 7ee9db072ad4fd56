"""Where each class wins the vote of linear machines in a plane, as exact polygons."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.svm.multiclass import Classifier

# The work is done in the unit square, so these are shares of the view.
_ON_LINE = 1e-10  # rounding leaves a corner this close to the line that made it
_BESIDE_LINE = 1e-7  # clear of that rounding, and far less than a pixel
_UNIT_SQUARE = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])


@dataclass(frozen=True)
class VoteRegions:
    cells: list[Floats]  # the corners of convex polygons that tile the view
    winners: Ints  # the class of each
    boundaries: Floats  # the two ends of each segment between different classes


def vote_regions(classifier: Classifier, low: Floats, high: Floats) -> VoteRegions:
    """Cuts the rectangle from `low` to `high` along straight lines, until each piece has one winner."""

    def in_view(points: Floats) -> Floats:
        return low + points * (high - low)

    def winners_at(points: Floats) -> Ints:
        return classifier.decide(classifier.scores(Matrix.of(in_view(points))))

    origin, right, _, top = classifier.scores(Matrix.of(in_view(_UNIT_SQUARE)))
    lines = np.column_stack([right - origin, top - origin, origin])  # a score is a x + b y + c
    pairs = np.array(classifier.pairs)
    pending, cells, cuts = [_UNIT_SQUARE], [], []
    while pending:
        cell = pending.pop()
        line = _deciding_line(cell, lines, pairs, classifier.class_count)
        if line is None:
            cells.append(cell)
        else:
            one_side, other_side, cut = _split(cell, line)
            pending += [one_side, other_side]
            cuts.append(cut)

    segments = _between_corners(cuts, np.vstack(cells))
    if len(segments):
        middles = segments.mean(axis=1)
        normals = (segments[:, 1] - segments[:, 0])[:, ::-1] * [1, -1]
        steps = _BESIDE_LINE * normals / np.linalg.norm(normals, axis=1, keepdims=True)
        segments = segments[winners_at(middles + steps) != winners_at(middles - steps)]
    centres = np.array([cell.mean(axis=0) for cell in cells])
    return VoteRegions([in_view(cell) for cell in cells], winners_at(centres), in_view(segments))


def _sides(corners: Floats, lines: Floats) -> Floats:
    """Scores of each corner, for each line; exactly 0 for a corner on it."""
    scores = corners @ lines[:, :2].T + lines[:, 2]
    return np.where(np.abs(scores) <= _ON_LINE * np.hypot(lines[:, 0], lines[:, 1]), 0.0, scores)


def _deciding_line(cell: Floats, lines: Floats, pairs: Ints, class_count: int) -> Floats | None:
    """A line through the cell at which the winner may change, if there is one."""
    sides = _sides(cell, lines)
    has_negative = sides.min(axis=0) < 0
    crosses = has_negative & (sides.max(axis=0) > 0)
    favoured = np.where(has_negative, pairs[:, 0], pairs[:, 1])
    sure_votes = np.bincount(favoured[~crosses], minlength=class_count)
    open_votes = np.bincount(pairs[crosses].ravel(), minlength=class_count)
    possible_votes = sure_votes + open_votes
    can_win = possible_votes >= sure_votes.max()
    if can_win.sum() == 1:
        return None
    # A line between two strong classes settles the most.
    importance = crosses * (can_win * possible_votes)[pairs].sum(axis=1)
    if importance.any():
        return np.asarray(lines[importance.argmax()])

    # The votes are tied all over the cell, and summed scores, which are linear too, settle it.
    summed = [
        lines[pairs[:, 1] == tied].sum(axis=0) - lines[pairs[:, 0] == tied].sum(axis=0)
        for tied in np.flatnonzero(can_win)
    ]
    ties = np.array([one - other for one, other in combinations(summed, 2)])
    sides = _sides(cell, ties)
    crosses = (sides.min(axis=0) < 0) & (sides.max(axis=0) > 0)
    return ties[crosses.argmax()] if crosses.any() else None


def _split(cell: Floats, line: Floats) -> tuple[Floats, Floats, Floats]:
    """The two parts of a convex polygon, and the ends of the cut."""
    sides = _sides(cell, line[None])[:, 0]
    corners, signs = [], []
    for index, side in enumerate(sides):
        corners.append(cell[index])
        signs.append(np.sign(side))
        following = (index + 1) % len(cell)
        if np.sign(side) * np.sign(sides[following]) < 0:
            corners.append(cell[index] + (cell[following] - cell[index]) * side / (side - sides[following]))
            signs.append(0)
    outline, sign = np.array(corners), np.array(signs)
    return outline[sign <= 0], outline[sign >= 0], outline[sign == 0][[0, -1]]


def _between_corners(cuts: list[Floats], corners: Floats) -> Floats:
    """The cuts in pieces, each with one cell on either side."""
    segments = [np.empty((0, 2, 2))]
    for start, end in cuts:
        length = float(np.linalg.norm(end - start))
        if length <= _BESIDE_LINE:
            continue
        direction = (end - start) / length
        offsets = corners - start
        along = offsets[np.abs(offsets @ [direction[1], -direction[0]]) < _BESIDE_LINE] @ direction
        stops = np.unique(np.clip(along, 0, length))
        points = start + stops[:, None] * direction
        segments.append(np.stack([points[:-1], points[1:]], axis=1)[np.diff(stops) > _BESIDE_LINE])
    return np.concatenate(segments)
