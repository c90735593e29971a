"""Judges a rule at every step."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mutamorph.core.errors import some
from mutamorph.core.words import clip
from mutamorph.stages.traces.columns import implies
from mutamorph.stages.traces.expressions import Node
from mutamorph.stages.traces.outcomes import BROKEN, KEPT, UNDECIDED, UNFIT, Outcome
from mutamorph.stages.traces.ports import union
from mutamorph.stages.traces.rules import Rule
from mutamorph.stages.traces.trace import Trace
from mutamorph.stages.traces.values import parse_values
from mutamorph.stages.traces.windows import Windows


@np.errstate(all="ignore")
def check_rule(rule: Rule, trace: Trace, keep_margins: bool = True) -> Outcome:
    sides = [side for side in (rule.condition, rule.consequence) if side]
    windows = Windows(trace, *sides, signs_only=not keep_margins)
    times = _checked_times(rule, windows, sides)
    start = max(windows.starts[side] for side in sides)
    status, margins = np.zeros(len(times), np.int8), np.empty(len(times) * keep_margins)
    fired = tested = 0
    for block, at in windows.in_blocks(times):
        margin = windows.margin(rule.consequence, at)
        fires = np.broadcast_to(True, len(at.times))
        if rule.condition:
            condition = windows.margin(rule.condition, at)
            fires = np.broadcast_to(condition > 0, len(at.times))
            margin = implies(condition, margin)
        margin = np.broadcast_to(margin, len(at.times))
        untested = 0
        if not margin.min() > 0:
            is_unknown, is_fault = margin == 0, np.isnan(margin)
            # No trace has a step before its first, so that is no cause for doubt.
            is_excused = is_unknown & (at.times < start)
            fires = fires & ~is_excused
            untested = int(np.count_nonzero(fires & is_unknown))
            status[block] = (margin < 0) * BROKEN + is_fault * UNFIT
            status[block] += (is_unknown & ~is_excused) * UNDECIDED
            if is_unknown.any() or is_fault.any():
                margin = np.where(is_unknown, np.nan, np.where(is_fault, -np.inf, margin))
        if keep_margins:
            margins[block] = margin
        count = int(np.count_nonzero(fires))
        fired, tested = fired + count, tested + count - untested
    if not status.any():
        # Many rules that hold then need no more memory than one.
        status = np.broadcast_to(KEPT, len(times))
    if _never_asks(rule.consequence, windows):
        fired = tested = 0
    outcome = Outcome(
        rule.text, rule.origin, rule.comment, trace, rule.ports, times, status, fired, tested
    )
    outcome.margins = margins if keep_margins else None
    outcome.notes = list(dict.fromkeys(_absent_words(windows)))
    outcome.is_worst_last = "always" in rule.consequence.operations
    return outcome


def _checked_times(rule: Rule, windows: Windows, sides: list[Node]) -> np.ndarray:
    """The steps, and the moments between them at which a look back turns and the rule fires."""
    steps = windows.trace.steps
    if not (turns := [times for side in sides for times in windows.turns(side)]):
        return steps
    between = union(turns)
    fires = np.ones(len(between), bool)
    for block, at in windows.in_blocks(between) if rule.condition else ():
        fires[block] = windows.margin(sides[0], at) > 0
    return _with(steps, between[fires])


def _with(steps: np.ndarray, moments: np.ndarray) -> np.ndarray:
    places = steps.searchsorted(moments)
    is_new = steps.take(places, mode="clip") != moments
    return np.insert(steps, places[is_new], moments[is_new]) if is_new.any() else steps


def _never_asks(node: Node, windows: Windows) -> bool:
    """`always(A -> B, 0, 9)` tests nothing if `A` never holds."""
    while node.operation in ("always", "historically"):
        node = node.operands[0]
    return node.operation == "implies" and not (windows.signal(node.operands[0]).values > 0).any()


def _absent_words(windows: Windows) -> Iterator[str]:
    """A misspelt word equals nothing, so `!=` would hold for ever."""
    for part in windows.parts:
        words = [side.value for side in part.operands if side.operation == "text"]
        if part.operation != "==" or len(words) != 1 or len(part.ports) != 1:
            continue
        number, word = parse_values(pa.array(words))
        if not np.isnan(number[0]) or word is None:
            continue
        texts = windows.trace.ports[part.ports[0]].texts
        found = [] if texts is None else pc.unique(texts).drop_null().to_pylist()
        if "item" in part.operations:
            found = list(dict.fromkeys(item for text in found for item in text.split()))
        if word[0].as_py() not in found:
            values = some((f'"{clip(text, 40)}"' for text in sorted(found)), 8) or "numbers"
            yield f'{part.ports[0]} is never "{words[0]}", only {values}'
