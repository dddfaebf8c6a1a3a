"""Compiled sampling loops.

A mesh holds, for every `step`-th cell of each output window, where that cell's centre lies in the source:
shape (window, 2, node row, node column), columns first. Kernels fill only `out[chosen]`.
"""

import numpy as np

from geoprep.runtime.jit import inlined, kernel

_SNAP = 1e-6


@kernel
def block_means(cells: np.ndarray, scale: int, out: np.ndarray) -> None:
    """Average scale x scale cells of (image, row, column); a gap in any of them makes a gap."""
    sums = np.empty(cells.shape[2])
    for n in range(out.shape[0]):
        for i in range(out.shape[1]):
            sums[:] = 0
            for k in range(scale):
                row = cells[n, i * scale + k]
                for j in range(len(sums)):
                    sums[j] += row[j]
            for j in range(out.shape[2]):
                total = 0.0
                for k in range(scale):
                    total += sums[j * scale + k]
                out[n, i, j] = total / (scale * scale)


@inlined
def _run(nodes: np.ndarray, i: int, k: int, step: int) -> tuple[float, float]:
    """One coordinate at the start of the k-th run of cells in row i, and its change per cell."""
    row = i // step
    down = (i - row * step) / step
    start = nodes[row, k] + down * (nodes[row + 1, k] - nodes[row, k])
    end = nodes[row, k + 1] + down * (nodes[row + 1, k + 1] - nodes[row, k + 1])
    return start, (end - start) / step


@inlined
def _beside_gaps(source: np.ndarray, u: float, v: float, strict: bool) -> float:
    """Bilinear where a neighbour is missing. If not strict, the other neighbours share its weight."""
    left, top = int(u - 0.5), int(v - 0.5)
    across, down = u - 0.5 - left, v - 0.5 - top
    total = weights = 0.0
    for i in range(2):
        for j in range(2):
            weight = (down if i else 1 - down) * (across if j else 1 - across)
            value = source[top + i, left + j]
            if not np.isnan(value):
                total += weight * value
                weights += weight
    if weights < 1 - _SNAP if strict else np.isnan(source[int(v + _SNAP), int(u + _SNAP)]):
        return np.nan
    return total / weights


@kernel
def bilinear(
    source: np.ndarray, mesh: np.ndarray, step: int, chosen: np.ndarray, out: np.ndarray, strict: bool
) -> None:
    """The source must have a rim of one cell around every place that can have a value."""
    _, bands, height, width = out.shape
    rows, columns = source.shape[1:]
    stride, one = np.uint64(columns), np.uint64(1)  # unsigned indices skip the check for negative ones
    for n in range(len(chosen)):
        for band in range(bands):
            plane = source[band]
            flat = plane.ravel()
            for i in range(height):
                row = out[chosen[n], band, i]
                for k in range((width + step - 1) // step):
                    u0, du = _run(mesh[n, 0], i, k, step)
                    v0, dv = _run(mesh[n, 1], i, k, step)
                    for j in range(min(step, width - k * step)):
                        u, v = u0 + j * du - 0.5, v0 + j * dv - 0.5
                        value = np.nan
                        if 0 <= u < columns - 1 and 0 <= v < rows - 1:
                            left, top = int(u), int(v)
                            at = np.uint64(top * columns + left)
                            across, down = u - left, v - top
                            a, c = np.float64(flat[at]), np.float64(flat[at + stride])
                            upper = a + across * (flat[at + one] - a)
                            lower = c + across * (flat[at + stride + one] - c)
                            value = upper + down * (lower - upper)
                            if np.isnan(value):
                                value = _beside_gaps(plane, u + 0.5, v + 0.5, strict)
                        row[np.uint64(k * step + j)] = value


@kernel
def nearest(source: np.ndarray, mesh: np.ndarray, step: int, chosen: np.ndarray, out: np.ndarray) -> None:
    _, bands, height, width = out.shape
    rows, columns = source.shape[1:]
    for n in range(len(chosen)):
        for band in range(bands):
            plane = source[band]
            for i in range(height):
                row = out[chosen[n], band, i]
                for k in range((width + step - 1) // step):
                    u0, du = _run(mesh[n, 0], i, k, step)
                    v0, dv = _run(mesh[n, 1], i, k, step)
                    for j in range(min(step, width - k * step)):
                        u, v = u0 + j * du + _SNAP, v0 + j * dv + _SNAP
                        if 0 <= u < columns and 0 <= v < rows:
                            row[np.uint64(k * step + j)] = plane[np.uint64(int(v)), np.uint64(int(u))]


@inlined
def _reach(nodes: np.ndarray, i: int, k: int, step: int) -> float:
    """Half the side of a box that spreads along this source axis as the output cell does."""
    row = i // step
    across, down = nodes[row, k + 1] - nodes[row, k], nodes[row + 1, k] - nodes[row, k]
    return np.sqrt(across * across + down * down) / (2 * step)


@inlined
def _covered(centre: float, reach: float, size: int) -> tuple[int, int]:
    return int(max(centre - reach + _SNAP, 0.0)), int(min(centre + reach - _SNAP + 1, size))


@inlined
def _share(cell: int, centre: float, reach: float) -> float:
    return min(cell + 1.0, centre + reach) - max(float(cell), centre - reach)


@inlined
def _mean(plane: np.ndarray, u: float, v: float, reach_u: float, reach_v: float) -> float:
    top, bottom = _covered(v, reach_v, plane.shape[0])
    left, right = _covered(u, reach_u, plane.shape[1])
    total = weights = 0.0
    for i in range(top, bottom):
        tall = _share(i, v, reach_v)
        for j in range(left, right):
            value = plane[np.uint64(i), np.uint64(j)]
            if not np.isnan(value):
                weight = tall * _share(j, u, reach_u)
                total += weight * value
                weights += weight
    return total / weights


@kernel
def average(source: np.ndarray, mesh: np.ndarray, step: int, chosen: np.ndarray, out: np.ndarray) -> None:
    """The mean of the valid cells under each output cell, weighted by the area covered."""
    _, bands, height, width = out.shape
    rows, columns = source.shape[1:]
    for n in range(len(chosen)):
        for band in range(bands):
            plane = source[band]
            for i in range(height):
                row = out[chosen[n], band, i]
                for k in range((width + step - 1) // step):
                    u0, du = _run(mesh[n, 0], i, k, step)
                    v0, dv = _run(mesh[n, 1], i, k, step)
                    reach_u, reach_v = _reach(mesh[n, 0], i, k, step), _reach(mesh[n, 1], i, k, step)
                    for j in range(min(step, width - k * step)):
                        u, v = u0 + j * du, v0 + j * dv
                        if -reach_u < u < columns + reach_u and -reach_v < v < rows + reach_v:
                            row[k * step + j] = _mean(plane, u, v, reach_u, reach_v)


@inlined
def _winner(
    plane: np.ndarray,
    u: float,
    v: float,
    reach_u: float,
    reach_v: float,
    fill: int,
    codes: np.ndarray,
    areas: np.ndarray,
) -> int:
    top, bottom = _covered(v, reach_v, plane.shape[0])
    left, right = _covered(u, reach_u, plane.shape[1])
    if top >= bottom or left >= right:
        return fill
    first, mixed = plane[top, left], False
    for i in range(top, bottom):
        for j in range(left, right):
            mixed |= plane[np.uint64(i), np.uint64(j)] != first
    if not mixed:
        return first
    count = 0
    for i in range(top, bottom):
        tall = _share(i, v, reach_v)
        for j in range(left, right):
            code = plane[np.uint64(i), np.uint64(j)]
            if code != fill and code == code:  # among floats, the fill is NaN
                slot = 0
                while slot < count and codes[slot] != code:
                    slot += 1
                if slot == count:
                    codes[slot], areas[slot] = code, 0.0
                    count += 1
                areas[slot] += tall * _share(j, u, reach_u)
    if count == 0:
        return fill
    best, tie = 0, _SNAP * reach_u * reach_v
    for slot in range(1, count):
        lead = areas[slot] - areas[best]
        if lead > tie or (lead >= -tie and codes[slot] < codes[best]):
            best = slot
    return codes[best]


@kernel
def majority(source: np.ndarray, mesh: np.ndarray, step: int, chosen: np.ndarray, out: np.ndarray, fill: int) -> None:
    """The code that covers most of each output cell; the lowest code wins a tie."""
    _, bands, height, width = out.shape
    rows, columns = source.shape[1:]
    codes, areas = np.empty(rows * columns, source.dtype), np.empty(rows * columns)
    for n in range(len(chosen)):
        for band in range(bands):
            plane = source[band]
            for i in range(height):
                row = out[chosen[n], band, i]
                for k in range((width + step - 1) // step):
                    u0, du = _run(mesh[n, 0], i, k, step)
                    v0, dv = _run(mesh[n, 1], i, k, step)
                    reach_u, reach_v = _reach(mesh[n, 0], i, k, step), _reach(mesh[n, 1], i, k, step)
                    for j in range(min(step, width - k * step)):
                        u, v = u0 + j * du, v0 + j * dv
                        if -reach_u < u < columns + reach_u and -reach_v < v < rows + reach_v:
                            row[k * step + j] = _winner(plane, u, v, reach_u, reach_v, fill, codes, areas)
