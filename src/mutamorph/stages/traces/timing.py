"""Judges a rule at every step. A timed rule costs a few more scans, whatever its durations."""

import numpy as np

from mutamorph.stages.traces.evaluate import FALSE, FAULT, TRUE, UNKNOWN, truth_at_steps
from mutamorph.stages.traces.outcomes import BROKEN, KEPT, UNDECIDED, UNFIT, Outcome
from mutamorph.stages.traces.ports import blocks
from mutamorph.stages.traces.rules import Rule
from mutamorph.stages.traces.trace import Trace

_ALWAYS, _FOREVER = np.iinfo(np.int64).min, np.iinfo(np.int64).max
# Rows are the condition and columns the consequence: FALSE, TRUE, UNKNOWN, FAULT.
_STATUS = np.array(
    [
        [KEPT, KEPT, KEPT, KEPT],
        [BROKEN, KEPT, UNDECIDED, UNFIT],
        [UNDECIDED, KEPT, UNDECIDED, UNDECIDED],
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
        _look_ahead(rule, times, trace.end, consequence)
    # No trace has a step before its first, so that is no cause for doubt.
    opening = slice(max(side.look_back() for side in (rule.condition, rule.consequence) if side))
    excused = (consequence[opening] == UNKNOWN) & (condition[opening] == TRUE)
    condition[opening][excused | (condition[opening] == UNKNOWN)] = FALSE
    fired, tested, status = 0, 0, consequence
    for block in blocks(len(times)):
        fires = condition[block] == TRUE
        fired += int(np.count_nonzero(fires))
        tested += int(np.count_nonzero(fires & (consequence[block] != UNKNOWN)))
        status[block] = _STATUS[4 * condition[block] + consequence[block]]
    if not status.any():
        # Many rules that hold then need no more memory than one.
        times, status = trace.steps, np.broadcast_to(KEPT, len(trace.steps))
    about = rule.text, rule.origin, rule.comment
    return Outcome(*about, trace, rule.ports, times, status, fired, tested)


def _await_condition(
    duration: int, trace: Trace, condition: np.ndarray, consequence: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A condition may have lasted long enough between two steps, so those moments are added."""
    now, holds = trace.steps, condition == TRUE
    holds_before = np.append(False, holds[:-1])
    dues = np.maximum.accumulate(np.where(holds & ~holds_before, now + duration, _ALWAYS))
    lasted = (holds & (dues <= now)) | (holds_before & (np.roll(dues, 1) == now))
    lasted = np.where(condition == FAULT, FAULT, lasted)
    between = np.flatnonzero(holds & (now < dues) & (dues < np.append(now[1:], trace.end + 1)))
    added = (now, dues[between]), (lasted, TRUE), (consequence, consequence[between])
    times, conditions, consequences = (np.insert(old, between + 1, new) for old, new in added)
    return times, conditions, consequences


def _look_ahead(rule: Rule, times: np.ndarray, end: int, truth: np.ndarray) -> None:
    """Makes `truth` TRUE where the trace proves the timed consequence, FALSE if no future could."""
    proof, hope = _Window(rule, end + 1), _Window(rule, _FOREVER)
    for block in reversed(list(blocks(len(times)))):
        now, own = times[block], truth[block]
        holds = own == TRUE
        # A port that stays silent until the deadline has not answered.
        may_hold = holds if rule.within else holds | (own == UNKNOWN)
        possible = hope.met(may_hold, now) | (now > end - rule.within)
        failed = np.where(own == FAULT, FAULT, FALSE)
        truth[block] = np.where(proof.met(holds, now), TRUE, np.where(possible, UNKNOWN, failed))


class _Window:
    """Whether something starts to hold in time, and for long enough. Takes the last block first."""

    def __init__(self, rule: Rule, holds_until: int) -> None:
        self.rule, self.next_lapse, self.next_start = rule, holds_until, _FOREVER

    def met(self, holds: np.ndarray, now: np.ndarray) -> np.ndarray:
        lapses = _earliest_from(np.where(holds, self.next_lapse, now))
        lasts = lapses >= now + max(self.rule.lasting, 1)
        starts = _earliest_from(np.where(lasts, now, self.next_start))
        self.next_lapse, self.next_start = lapses[0], starts[0]
        return starts <= now + self.rule.within


def _earliest_from(times: np.ndarray) -> np.ndarray:
    return np.minimum.accumulate(times[::-1])[::-1]
