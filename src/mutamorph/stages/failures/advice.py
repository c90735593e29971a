"""The report's next steps for a subject's failures."""

import json
from typing import Any

import pandas as pd

from mutamorph.core.intervals import proportion
from mutamorph.core.words import count, listed, percent
from mutamorph.data.modalities import MODALITIES
from mutamorph.relations.kinds import KINDS, Corruption, Custom, Relation
from mutamorph.report.blocks import Home
from mutamorph.report.wording import as_written, families
from mutamorph.stages.failures.limits import USUAL_LIMIT
from mutamorph.stages.failures.result import Failures, gaps

_FEW_SOURCES, _MOST_WEAKNESSES, _SAFE_TURN = 100, 3, 30
_MAY_CHANGE_THE_TRUTH = ("hflip", "vflip", "hue", "erosion", "dilation")
"""A mirror turns b into d, hue a red light into a green one, and erosion 8 into 3."""


def advise(found: Failures, home: Home) -> tuple[list[str], str]:
    """The advice, and the code for the first of it."""
    relations = found.relations.frame
    if found.notes["clean"]["warning"]:
        return ["Settle the warning first: a model that guesses makes these rates meaningless."], ""
    if not relations["changed"].any():
        return ["Use stronger changes, or ones that apply to these inputs."], ""
    if not relations["tested"].any():
        return ["Use milder changes, or give the validator images like these to learn from."], ""
    few = ["Add inputs: with so few, the figures are rough."]
    few *= len(found.sources.frame) < _FEW_SOURCES
    if not relations["failures"].any():
        return ["Test harder: give `relations` stronger parameters, or a ladder of them.", *few], ""
    entries, code = weaknesses(found, home), ""
    first = "Look at the examples. Each failure is a fault if the change keeps the right answer."
    if entries:
        rival = "under `review.baselines`" if home.is_stored else "with `mutamorph.compare`"
        first = (
            f"The model is weak under {listed([entry['name'] for entry in entries])}. If such "
            "inputs can occur in use and keep their labels, train with this transform. Then "
            f"compare the two models {rival}."
        )
        lines = "".join(f"    {_literal(entry)},\n" for entry in entries)
        code = f"transform = mutamorph.augment([\n{lines}])"
    return [first, *_about_labels(found, home), *few], code


def weaknesses(found: Failures, home: Home) -> list[dict[str, Any]]:
    """The worst relations over their limit that are fit to train on, as `relations.use` entries."""
    if not MODALITIES[found.notes["modality"]].has_pixels:
        return []
    rows = found.relations.frame.set_index("relation")
    rows = rows[~gaps(rows)[0] & (rows["tested"] > 0)]
    rates, worst = rows["failures"] / rows["tested"], []
    for family, ladder in families(found.criteria.relations.use or []).items():
        levels = [level for level in ladder if level.name in rates and _is_fit_to_train(level)]
        if levels and found.criteria.task.is_spatial and KINDS[levels[0].kind or family].map:
            continue  # `augment` does not move boxes or masks.
        if any(rates[level.name] > _limit(level, home) for level in levels):
            entry = {"name": family} | ({"kind": levels[0].kind} if levels[0].kind else {})
            defaults = type(levels[0])(name=family).parameters
            for place, (key, value) in enumerate(as_written(levels).items()):
                entry |= {key: value} if place == 0 or value != defaults[key] else {}
            worst.append((rates[[level.name for level in levels]].mean(), entry))
    return [entry for _, entry in sorted(worst, key=lambda one: -one[0])[:_MOST_WEAKNESSES]]


def _limit(level: Relation, home: Home) -> float:
    return (home.limits.failure_limit(level.name) or ("", USUAL_LIMIT))[1]


def _is_fit_to_train(level: Relation) -> bool:
    """Nothing is known of a user's function, and training on ImageNet-C would void its score."""
    kind = level.kind or level.family
    if level.expect or isinstance(level, Custom | Corruption) or kind in _MAY_CHANGE_THE_TRUTH:
        return False
    return kind != "rotation" or abs(level.parameters["degrees"]) <= _SAFE_TURN


def _literal(value: Any) -> str:
    """Python that is YAML too."""
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}": {_literal(own)}' for key, own in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value) if isinstance(value, str) else repr(value)


def _about_labels(found: Failures, home: Home) -> list[str]:
    sources: pd.DataFrame = found.sources.frame
    if not found.notes["clean"]["labelled"]:
        where, failing = home.at("sources.parquet", "sources"), (sources["failures"] > 0).sum()
        return [f"Label the {count(failing, 'input')} with a failure first: {where} names them."]
    labelled = sources.dropna(subset="label")
    fails = labelled["failures"] > 0
    if not found.criteria.task.is_exclusive or fails.all() or not fails.any():
        return []
    wrong = labelled["label"] != labelled["prediction"]
    among, others = (proportion(wrong[part].sum(), part.sum()) for part in (fails, ~fails))
    if among.low <= others.high:
        return []
    return [
        f"Distrust inputs that ever fail: the model is wrong on {percent(among.value)} of them, "
        f"against {percent(others.value)} of the others."
    ]
