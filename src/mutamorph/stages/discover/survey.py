"""Measures the program before the search: its length scale, its noise, and where to look."""

from dataclasses import dataclass

import numpy as np

from mutamorph.stages.discover.constants import recognise
from mutamorph.stages.discover.naming import plain_names
from mutamorph.stages.discover.program import Program
from mutamorph.stages.discover.sampling import Numerics, spread_points

_STENCIL = np.cos(np.pi * (np.arange(21) + 0.5) / 21)
_GRID = 4096


@dataclass
class Survey:
    numerics: Numerics
    lengths: np.ndarray
    """For each element, the distance over which the program bends."""
    units: np.ndarray
    """For each element, a round step of about that length."""
    noise: float
    """The relative rounding error of an output."""
    max_error: float
    windows: list[np.ndarray]
    """Boxes in which the program shows its shape. Relations are looked for in each."""
    jumps: np.ndarray
    """Where a function of one element is discontinuous."""


def survey(program: Program) -> Survey:
    points = spread_points(program.box, program.integers, 512)
    values = program.at(points)
    defined = np.isfinite(values).all(axis=1)
    points, values = points[defined], values[defined]
    whole = bool((values == values.round()).all())
    with np.errstate(over="ignore"):
        single = (values.astype(np.float32) == values).all() and (values * 256 % 1).any()
    precision = float(np.finfo(np.float32 if single else float).eps)
    max_error = 0.0 if whole else program.config.max_error
    anchors = points[:15]
    typical = _typical_size(values)
    spread = np.subtract(*np.quantile(values, [0.9, 0.1], axis=0))
    ignored = np.minimum(typical, spread) * 3 * max_error
    lengths = np.ptp(program.box, axis=1) / 6
    for index in range(0 if program.is_large else program.size):
        lengths[index] = _length(program, anchors, index, precision, ignored)
    busy = _busy_stretch(program)
    if busy and lengths[0] > np.ptp(busy[0]):
        anchors = spread_points(busy[0], [], 15)
        lengths[0] = _length(program, anchors, 0, precision, ignored)
    home = _home(program.box, points, 3 * lengths)
    near = program.at(spread_points(_home(program.box, points, lengths), program.integers, 64))
    floor = np.fmin(typical, _typical_size(near))
    noise = max(precision, min(max_error, _noise(program, points[:64], lengths, floor)))
    units = np.where((lengths > 0.15) & (lengths < 30), 1, 10 ** np.round(np.log10(lengths / 2)))
    units[program.integers] = 1
    blur = (noise * lengths).tolist()
    numerics = Numerics(
        program.config.domain,
        program.integers,
        floor.tolist(),
        precision,
        blur,
        plain_names(program),
    )
    windows = _windows(program, home, lengths) + busy
    return Survey(numerics, lengths, units, noise, max_error, windows, _jumps(program, windows[0]))


def _typical_size(values: np.ndarray) -> np.ndarray:
    sizes = [column[column > 0] for column in abs(values).T]
    return np.array([np.median(column) if len(column) else 1.0 for column in sizes])


def _length(
    program: Program, anchors: np.ndarray, index: int, precision: float, ignored: np.ndarray
) -> float:
    """The median width at which the program stops looking like a line, or like a cubic."""
    half = float(np.ptp(program.box[index])) / 2
    if index in program.integers:
        return min(max(half / 3, 2), 10)
    misfits = [
        np.eye(len(_STENCIL)) - (basis := np.vander(_STENCIL, terms)) @ np.linalg.pinv(basis)
        for terms in (1, 2, 4)
    ]
    direction = np.eye(program.size)[index] * _STENCIL[:, None]
    bent = np.zeros(len(anchors), dtype=bool)
    for width in half * 2.0 ** np.arange(-30, 16, 0.5):
        values = program.at(anchors[:, None] + width * direction)
        size = abs(values).max(axis=1) + 1e-300
        level, line, cubic = ((misfit @ (values / size[:, None])).std(axis=1) for misfit in misfits)
        visible = np.maximum(300 * precision, np.minimum(ignored / size, 1))
        curved = (line > 0.3 * level) & (line > visible)
        wavy = (cubic > 0.08 * line) & (cubic > visible)
        bent |= (curved | wavy | np.isnan(size)).any(axis=1)
        if bent.mean() > 0.5:
            return width
        if width > 4 * half and not bent.any() and (line < 300 * precision).all():
            break
    return half / 3


def _home(box: np.ndarray, defined: np.ndarray, half: np.ndarray) -> np.ndarray:
    """The part of the domain nearest to 0, where constants are small and floats are dense."""
    low, high = box.T
    slack = (high - low) / 50
    low = np.where(defined.min(axis=0) > low + slack, defined.min(axis=0), low)
    high = np.where(defined.max(axis=0) < high - slack, defined.max(axis=0), high)
    half = np.minimum(half, (high - low) / 2)
    centre = np.clip(0, low + half, high - half)
    return np.column_stack([centre - half, centre + half])


def _noise(program: Program, points: np.ndarray, lengths: np.ndarray, floor: np.ndarray) -> float:
    """Sixth differences over a short step cancel the function and leave its rounding."""
    step = 2e-4 * lengths
    step[program.integers] = 0
    values = program.at(points[:, None] + np.arange(9)[:, None] * step)
    rough = abs(np.diff(values, 6, axis=1)).max(axis=1) / 20 / (abs(values[:, 0]) + floor)
    return float(np.quantile(np.nan_to_num(rough), 0.6, axis=0).max())


def _windows(program: Program, home: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    box = program.box
    half = np.ptp(box, axis=1) / 2
    windows = []
    if (half >= 0.2 * lengths).all() or program.confined:
        windows.append(home)
    if (half < 0.8 * lengths).any() and not program.confined:
        # On a short stretch every smooth function is close to a polynomial, so look further.
        wide = box.mean(axis=1)[:, None] + np.outer(np.maximum(half, 1.5 * lengths), [-1, 1])
        wide[program.integers] = box[program.integers]
        windows.insert(0, wide)
    if (half > 0.7 * np.ptp(home, axis=1)).any():
        windows.append(box)
    for window in windows:
        window[program.integers] = window[program.integers].round()
    return windows


def _profile(program: Program, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A fine grid over a window of one element, and the change of the outputs in each cell."""
    grid = np.linspace(window[0, 0], window[0, 1], _GRID + 1)
    grid[1:-1] += 0.31 * (grid[1] - grid[0])
    return grid, np.nan_to_num(abs(np.diff(program.at(grid[:, None]), axis=0)).sum(axis=1))


def _busy_stretch(program: Program) -> list[np.ndarray]:
    """Where nearly all of the change happens, if that is a small part of the domain."""
    if program.reals != [0] or program.size > 1:
        return []
    grid, change = _profile(program, program.box)
    first, last = np.searchsorted(change.cumsum(), change.sum() * np.array([0.03, 0.97]))
    if not 0 < last - first < _GRID / 5:
        return []
    stretch = grid[[max(first - 2, 0), min(last + 3, _GRID)]][None]
    is_pole = _profile(program, stretch)[1].sum() > 1.5 * change.sum()
    return [] if is_pole else [stretch]


def _jumps(program: Program, window: np.ndarray) -> np.ndarray:
    if program.reals != [0] or program.size > 1:
        return np.empty(0)
    grid, change = _profile(program, window.mean() + 3 * (window - window.mean()))
    beside = np.maximum(np.roll(change, 2), np.roll(change, -2))
    cells = np.flatnonzero((change > 5 * beside) & (change > 1e-3 * change.max()))
    cells = cells[np.argsort(abs(grid[cells]), kind="stable")[:12]]
    low, high = grid[cells], grid[cells + 1]
    for _ in range(56 if len(cells) else 0):
        middle = (low + high) / 2
        left, right = abs(np.diff(program.at(np.stack([low, middle, high])[..., None]), axis=0))
        is_left = left.sum(axis=1) > right.sum(axis=1)
        low, high = np.where(is_left, low, middle), np.where(is_left, middle, high)
    # Closing in on a pole makes the change grow, and on a steep slope makes it vanish.
    left = abs(program.at(high[:, None]) - program.at(low[:, None])).sum(axis=1) / change[cells]
    error = 2e-15 * abs(grid).max()
    return np.array([recognise(place, error).value for place in high[(left > 0.3) & (left < 3)]])
