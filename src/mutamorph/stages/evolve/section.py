"""The new test inputs, and which training faults they expose."""

import io
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from mutamorph.core.words import count
from mutamorph.report.blocks import Block, Home, Pictures, Section, Table, Text
from mutamorph.stages.evolve.result import Evolution
from mutamorph.stages.mutation.result import CONTROL, Mutant

_MOST_TARGETS = 4
_MOST_PICTURES = 8
_THUMBNAIL = 112
_ENOUGH_RIGHT = 0.8
_BASES = {"test": "Test set", "weak": "Its easiest inputs alone"}
_OUTCOMES = [("misses it", "notices it"), ("no alarm", "false alarm")]


def section(found: Evolution, home: Home) -> Section:
    kills, inputs, notes = found.kills.frame, found.new_inputs.frame, found.kills.notes
    blocks: list[Block] = [Text(_explanation(notes))]
    blocks += [
        _pictures(target, rows)
        for target, rows in list(inputs.groupby("target", sort=False))[:_MOST_TARGETS]
    ]
    if notes["test"]["before"]["score"] is not None:
        blocks.append(Table(_scores(notes), "Mutation scores before and after adding them."))
    caption = "What the easiest inputs notice alone, and with the inputs that each method adds."
    blocks.append(Table(_verdicts(kills), caption))
    if survivors := notes["test"]["after"]["survivors"]:
        caption = "Harmful faults that the test set misses even with the new inputs."
        blocks.append(Table(pd.DataFrame({"Fault": list(map(_fault, survivors))}), caption))
    if len(inputs):
        caption = "The methods, as means over the faults and runs."
        blocks.append(Table(_methods(found.summary.frame, found.leave_one_out.frame), caption))
    export = f"Build the target `results/{home.name}/augmented`"
    advice = [
        f"{export if home.is_stored else 'Call `export(folder)`'} for the test set with the "
        "new inputs. They were chosen to be hard: use them to catch training faults, and keep them "
        "out of any accuracy that you report."
    ] * bool(len(inputs))
    findings, warnings = _findings(kills, inputs, notes), _warnings(kills, inputs, notes)
    return Section("New test inputs", findings, blocks, advice, warnings)


def _findings(kills: pd.DataFrame, inputs: pd.DataFrame, notes: dict[str, Any]) -> list[str]:
    own = kills[(kills.suite == notes["suite"]) & (kills.mutant == kills.searched_against)]
    targets = own[own.mutant != CONTROL]
    if not len(targets):
        return ["No new inputs are needed: even the easiest test inputs miss no harmful fault."]
    before, after = (len(state["survivors"]) for state in notes["test"].values())
    whole = f"The whole test set missed {count(before, 'fault')}, and with them misses {after}."
    return [
        f"Cut down to its easiest inputs, the test set would miss {count(len(targets), 'kind')} "
        f"of training fault. {count(inputs.image.nunique(), 'new input')} made for them expose "
        f"{targets.killed.sum()} of {len(targets)}. "
        + (whole if before else "The whole test set missed none.")
    ]


def _warnings(kills: pd.DataFrame, inputs: pd.DataFrame, notes: dict[str, Any]) -> list[str]:
    warnings = [
        "The new inputs are or descend from training images, so they leak the training set into "
        "the test set. `evolve.pool: validation` starts from images that no model was trained on."
    ] * (notes["pool"] == "train" and len(inputs) > 0)
    if kills.killed[(kills.mutant == CONTROL) & (kills.suite == notes["suite"])].any():
        warnings.append(
            "The search killed the fault-free control, which chance does in about 1 run of 30. "
            "Raise `mutation.judges` before you trust a kill with a small effect."
        )
    if (right := inputs.original_right.mean()) < _ENOUGH_RIGHT:
        warnings.append(
            f"Fault-free models get only {right:.0%} of the new inputs right, so some may have "
            "lost their label. Look at them, or raise `evolve.guided.original_right`."
        )
    return warnings


def _explanation(notes: dict[str, Any]) -> str:
    changed = {"outline": "outlines", "warp": "shape, brightness and sharpness"}[notes["genome"]]
    how = "" if notes["suite"] == "seeds" else f", and changed their {changed} where that helped"
    return (
        "For each kind of fault, the search aimed at the harshest case that the easiest inputs "
        f"miss. The method `{notes['suite']}` picked inputs from `data.{notes['pool']}`{how}, so "
        "that faulty models err and healthy ones do not. The answers and verdicts below come from "
        "other models than the search saw. A control without a fault was searched against too, "
        "and should raise no alarm."
    )


def _scores(notes: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Inputs": heading,
            **{f"Score {when}": f"{state['score']:.0%}" for when, state in notes[base].items()},
            **{
                f"Faults missed {when}": len(state["survivors"])
                for when, state in notes[base].items()
            },
            "Control": _OUTCOMES[True][bool(notes[base]["after"]["control_killed"])],
        }
        for base, heading in _BASES.items()
    )


def _verdicts(kills: pd.DataFrame) -> pd.DataFrame:
    targets = kills.searched_against.dropna().unique().tolist()
    targets.sort(key=lambda name: name == CONTROL)
    table = {"Fault": [_fault(name) for name in targets]}
    for suite, rows in kills[kills.suite != "test"].groupby("suite", sort=False):
        own = rows.set_index("mutant").loc[targets]
        cells = [_OUTCOMES[name == CONTROL][bool(killed)] for name, killed in own.killed.items()]
        counted = [
            f"{cell} (+{added})" for cell, added in zip(cells, own.inputs_added, strict=True)
        ]
        table |= {"Alone": cells} if suite == "weak" else {suite: counted}
    return pd.DataFrame(table)


def _methods(summary: pd.DataFrame, left_out: pd.DataFrame) -> pd.DataFrame:
    means = summary[summary.mutant == "(mean)"].set_index("suite")
    unknown = left_out[left_out.mutant != CONTROL].groupby("suite")[["kills", "runs"]].sum()
    unknown = unknown.reindex(means.index, fill_value=0)
    table = {
        "Range of the fault noticed": means.k.map("{:.0%}".format),
        "Inputs": means.inputs_added.map("{:.0f}".format),
        "Right for healthy models": means.original_right.map("{:.0%}".format, na_action="ignore"),
        "Other faults noticed": unknown.kills.astype(str) + " of " + unknown.runs.astype(str),
        "Model passes": means.passes.map("{:,.0f}".format),
    }
    return pd.DataFrame(table).fillna("").reset_index(names="Method")


def _pictures(target: str, rows: pd.DataFrame) -> Pictures:
    shown = rows.head(_MOST_PICTURES).itertuples()
    pairs = [(_side_by_side(row.seed_image, row.image), _answers(row)) for row in shown]
    return Pictures(pairs, f"Originals (left) and new inputs (right) for: {_fault(target)}.")


def _answers(row: Any) -> str:
    label = f"Label: {row.label_text}"
    if not hasattr(row, "healthy_answer"):  # Version 0.1 stored no answers.
        return label
    return f"{label}\nHealthy: {row.healthy_answer}\nFaulty: {row.faulty_answer}"


def _side_by_side(*encoded: bytes) -> bytes:
    halves = [Image.open(io.BytesIO(image)) for image in encoded]
    for half in halves:
        half.thumbnail((_THUMBNAIL, _THUMBNAIL))
    pair, buffer = Image.fromarray(np.hstack([np.asarray(half) for half in halves])), io.BytesIO()
    pair.save(buffer, "PNG" if pair.mode == "L" else "JPEG")
    return buffer.getvalue()


def _fault(name: str) -> str:
    return Mutant.parse(name).describe()
