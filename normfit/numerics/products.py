"""Large dense products, spread over our own threads.

A fit keeps BLAS to one thread, whose idle workers would otherwise spin and starve other processes. How a product is
split depends on its shape alone, so its bits are the same on any number of cores.
"""

from collections.abc import Callable, Iterable

import numpy as np

from normfit.numerics.arrays import Floats
from normfit.parallel import ordered_map

_MIN_THREADED_MULTIPLICATIONS = 5e8  # about 20 ms of BLAS; a smaller product does not repay starting the threads
_TILE = 512  # the side of a tile of the result: large enough for BLAS to run at full speed


def _tiles(size: int) -> list[slice]:
    return [slice(start, start + _TILE) for start in range(0, size, _TILE)]


def _run(fill: Callable[[tuple[slice, slice]], None], tiles: Iterable[tuple[slice, slice]]) -> None:
    for _ in ordered_map(fill, tiles):
        pass


def product(left: Floats, right: Floats) -> Floats:
    """left @ right, for a matrix on the left and a matrix or a vector on the right."""
    if right.ndim == 1 or left.size * right.shape[1] < _MIN_THREADED_MULTIPLICATIONS:
        return left @ right
    result = np.empty((len(left), right.shape[1]), left.dtype)

    def fill(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        np.matmul(left[rows], right[:, columns], out=result[rows, columns])

    _run(fill, [(rows, columns) for rows in _tiles(len(left)) for columns in _tiles(right.shape[1])])
    return result


def gram(matrix: Floats) -> Floats:
    """matrix' matrix. Only the lower triangle's tiles are computed."""
    width = matrix.shape[1]
    if matrix.size * width < 2 * _MIN_THREADED_MULTIPLICATIONS:
        return matrix.T @ matrix
    result = np.empty((width, width))

    def fill(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        np.matmul(matrix[:, rows].T, matrix[:, columns], out=result[rows, columns])
        if rows != columns:
            result[columns, rows] = result[rows, columns].T

    tiles = _tiles(width)
    _run(fill, [(rows, columns) for rows in tiles for columns in tiles if columns.start <= rows.start])
    return result
