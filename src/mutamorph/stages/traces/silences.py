"""Tells a port that has stopped being recorded from one that only logs its changes."""

from collections.abc import Collection, Mapping
from itertools import pairwise

import numpy as np

from mutamorph.stages.traces.ports import Port

FOREVER = np.iinfo(np.int64).max
_FEWEST, _FEWEST_BY_RHYTHM = 5, 10
"""Records that show a port to be sampled: with other evidence, and by their times alone."""
_DROPOUT, _LATE = 5, 1.5
"""A silence lasts over this many periods: between two records, and after the last one."""
_LOOKED_AT = 2000


def find_silences(
    ports: Mapping[str, Port], steps: np.ndarray, holds: Collection[str]
) -> dict[str, np.ndarray]:
    """For each port that has any, the start and the end of each silence in turn."""
    watched = {name: port for name, port in ports.items() if name not in holds}
    found = {}
    for name, port in watched.items():
        if len(port.times) < len(steps) and len(edges := _silences(name, ports, steps)):
            found[name] = edges
    for run in ("", "source.", "followup."):
        outputs = [name for name in ports if name.startswith(f"{run}out:")]
        ends = [found[name][-2] for name in outputs if name in found and found[name][-1] == FOREVER]
        if ends and all(ports[name].times[-1] < max(ends) for name in outputs):
            # The run itself ended, so its other ports did not merely keep their values.
            for name, port in watched.items():
                edges = found.get(name, steps[:0])
                is_over = name.startswith(run or "out:") and port.times[-1] < max(ends)
                if is_over and FOREVER not in edges:
                    found[name] = np.append(edges, [max(ends), FOREVER])
    return found


class _Rhythm:
    """The gaps between a port's records, in time or in rows of another port."""

    def __init__(self, places: np.ndarray, end: int) -> None:
        gaps = np.diff(places)
        some = np.sort(gaps[:: 1 + len(gaps) // _LOOKED_AT]) if len(gaps) else np.ones(1, np.int64)
        self.period = some[(len(some) - 1) // 2]
        self.is_even = bool(np.mean(np.abs(some - self.period) <= self.period / 4) >= 0.8)
        self.dropouts = np.flatnonzero(gaps > _DROPOUT * self.period) if self.is_even else gaps[:0]
        usual = (np.delete(gaps, self.dropouts) if len(self.dropouts) else gaps).max(initial=0)
        self.has_ended = end - places[-1] > max(_LATE * self.period, usual)
        # Bursts of changes, with long pauses between them, are no rhythm.
        is_mostly_idle = gaps[self.dropouts].sum() > (places[-1] - places[0]) / 2
        self.is_regular = self.is_even and not (len(self.dropouts) > 1 and is_mostly_idle)


def _silences(name: str, ports: Mapping[str, Port], steps: np.ndarray) -> np.ndarray:
    times = ports[name].times
    rhythm = _Rhythm(times, steps[-1])
    in_rows = None if rhythm.is_even else _rows_beside(name, ports)
    found = [each for each in (rhythm, in_rows) if each]
    dropouts, has_ended = found[-1].dropouts, any(each.has_ended for each in found)
    if not (has_ended or len(dropouts)):
        return steps[:0]
    run, _, own = name.partition(".")
    # A run that was cut very short shows too little. The other run tells what the port is like.
    twin = {"source": f"followup.{own}", "followup": f"source.{own}"}.get(run, name)
    is_short = len(times) < _FEWEST_BY_RHYTHM and twin in ports
    if not (_is_sampled(name, ports) or (is_short and _is_sampled(twin, ports))):
        return steps[:0]
    lasts = np.append(dropouts, len(times) - 1) if has_ended else dropouts
    due = times[lasts] + (rhythm.period if rhythm.is_even else 1)
    starts = np.append(steps, FOREVER)[steps.searchsorted(due)]
    stops = np.append(times, FOREVER)[lasts + 1]
    return np.column_stack([starts, stops])[starts < stops].ravel()


def _is_sampled(name: str, ports: Mapping[str, Port]) -> bool:
    port, count = ports[name], len(ports[name].times)
    values = port.plain(np.arange(min(count, _LOOKED_AT)))
    repeats = sum(now == before for before, now in pairwise(values))
    # A switch or a mode that never repeats itself logs changes, however regular they are.
    is_switch = not repeats and count > 2 and (port.only_text or len(set(values)) == 2)
    if port.fills_its_table and not is_switch:
        return True
    if count < _FEWEST:
        return False
    is_regular, in_rows = _Rhythm(port.times, 0).is_regular, _rows_beside(name, ports)
    if (repeats and is_regular) or (in_rows and (in_rows.has_ended or not is_switch)):
        return True
    has_sign = is_regular or repeats >= len(values) / 4
    return count >= _FEWEST_BY_RHYTHM and not is_switch and has_sign


def _rows_beside(name: str, ports: Mapping[str, Port]) -> _Rhythm | None:
    """Its rhythm in the records of another port of its run, if the two are logged together."""
    port, run = ports[name], name.partition(":")[0].rpartition(".")[0]
    others = (other.times for n, other in ports.items() if n.startswith(run) and other is not port)
    for times in sorted(others, key=len, reverse=True):
        if len(times) >= len(port.times) and _are_among(port.times[:_FEWEST], times):
            rhythm = _Rhythm(times.searchsorted(port.times), len(times) - 1)
            if rhythm.is_regular and rhythm.period == 1 and _are_among(port.times, times):
                return rhythm
    return None


def _are_among(times: np.ndarray, others: np.ndarray) -> bool:
    return np.array_equal(others.take(others.searchsorted(times), mode="clip"), times)
