"""Judges a rule at every step. Timed rules are decided on whole spans of time."""

import numpy as np

from mutamorph.traces.evaluate import FALSE, FAULT, TRUE, UNKNOWN, truth_at_steps
from mutamorph.traces.outcomes import BROKEN, HELD, IDLE, UNDECIDED, UNFIT, Outcome, runs
from mutamorph.traces.ports import blocks
from mutamorph.traces.rules import Rule
from mutamorph.traces.trace import Trace

_FOREVER = np.iinfo(np.int64).max
# Rows are the condition and columns the consequence: FALSE, TRUE, UNKNOWN, FAULT.
_STATUS = np.array(
    [
        [IDLE, IDLE, IDLE, IDLE],
        [BROKEN, HELD, UNDECIDED, UNFIT],
        [UNDECIDED, IDLE, UNDECIDED, UNDECIDED],
        [UNFIT, UNFIT, UNFIT, UNFIT],
    ]
).ravel()


def check_rule(rule: Rule, trace: Trace) -> Outcome:
    times = trace.steps
    consequence = truth_at_steps(rule.consequence, trace)
    if rule.condition is None:
        condition = np.full(len(times), TRUE)
    else:
        condition = truth_at_steps(rule.condition, trace)
    if rule.lasted:
        times, condition, consequence = _await_condition(rule.lasted, trace, condition, consequence)
    if rule.within or rule.lasting:
        consequence = _look_ahead(rule, times, trace.end, consequence)
    status = np.empty(len(times), np.int8)
    for block in blocks(len(times)):
        status[block] = _STATUS[4 * condition[block] + consequence[block]]
    # No trace has a step before its first, so that is no cause for doubt.
    opening = status[: max(side.look_back() for side in (rule.condition, rule.consequence) if side)]
    excused = opening == UNDECIDED
    opening[excused] = IDLE
    condition[: len(opening)][excused] = FALSE
    fired = int(np.count_nonzero(condition == TRUE))
    return Outcome(rule.text, rule.origin, rule.comment, trace, rule.ports, times, status, fired)


def _spans(flags: np.ndarray, times: np.ndarray, after_last: int) -> tuple[np.ndarray, np.ndarray]:
    """When each run of true flags begins, and the first moment at which it is over."""
    starts, stops = runs(flags)
    ends = times.take(stops, mode="clip")
    if flags[-1]:
        ends[-1] = after_last
    return times[starts], ends


def _covered(times: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    """Which times lie in one of the closed spans. All three ascend."""
    covered = np.zeros(len(times), bool)
    for block in blocks(len(times)):
        moments = times[block]
        near = slice(np.searchsorted(lasts, moments[0]), np.searchsorted(lasts, moments[-1]) + 1)
        covered[block] = (
            np.append(firsts[near], _FOREVER)[np.searchsorted(lasts[near], moments)] <= moments
        )
    return covered


def _await_condition(
    duration: int, trace: Trace, condition: np.ndarray, consequence: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A condition may come of age between two steps, so those moments are judged too."""
    times = trace.steps
    firsts, ends = _spans(condition == TRUE, times, trace.end + 1)
    firsts += duration
    long_enough = firsts <= np.minimum(ends, trace.end)
    firsts, ends = firsts[long_enough], ends[long_enough]
    places = np.searchsorted(times, firsts)
    between = times.take(places, mode="clip") != firsts
    if between.any():
        places = places[between]
        times = np.insert(times, places, firsts[between])
        condition = np.insert(condition, places, TRUE)
        consequence = np.insert(consequence, places, consequence[places - 1])
    ripe = _covered(times, firsts, np.maximum(firsts, ends - 1)).view(np.int8)
    return times, np.where(condition == FAULT, FAULT, ripe), consequence


def _look_ahead(rule: Rule, times: np.ndarray, end: int, truth: np.ndarray) -> np.ndarray:
    """TRUE where the trace proves the timed consequence, FALSE where no future could."""

    def met(flags: np.ndarray, after_last: int) -> np.ndarray:
        firsts, lasts = _spans(flags, times, after_last)
        lasts -= max(rule.lasting, 1)
        long_enough = firsts <= lasts
        firsts, lasts = firsts[long_enough], lasts[long_enough]
        firsts -= rule.within
        return _covered(times, firsts, lasts)

    holds = truth == TRUE
    # A port that stays silent until the deadline has not answered.
    may_hold = holds if rule.within else holds | (truth == UNKNOWN)
    possible = met(may_hold, _FOREVER) | (times > end - rule.within)
    failed = np.where(truth == FAULT, FAULT, FALSE)
    return np.where(met(holds, end + 1), TRUE, np.where(possible, UNKNOWN, failed))
