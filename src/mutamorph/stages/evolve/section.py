"""The new test inputs, and which training faults they expose."""

import io
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from mutamorph.report.blocks import Block, Home, Pictures, Section, Table, Text
from mutamorph.stages.evolve.result import Evolution
from mutamorph.stages.mutation.result import CONTROL, Mutant

_MOST_TARGETS = 4
_MOST_PICTURES = 8
_THUMBNAIL = 112
_ENOUGH_RIGHT = 0.8
_BASES = {"test": "Test set", "weak": "Weak set"}


def section(found: Evolution, home: Home) -> Section:
    kills, inputs, notes = found.kills.frame, found.new_inputs.frame, found.kills.notes
    blocks: list[Block] = [Text(_explanation(notes))]
    if notes["test"]["before"]["score"] is not None:
        blocks.append(Table(_scores(notes), "Mutation scores without and with all new inputs."))
    caption = "Whether the weak set kills each target, alone and with the inputs made for it."
    blocks.append(Table(_verdicts(kills), caption))
    blocks += [
        _pictures(target, rows)
        for target, rows in list(inputs.groupby("target", sort=False))[:_MOST_TARGETS]
    ]
    if survivors := notes["test"]["after"]["survivors"]:
        faults = {"Mutant": survivors, "Fault": [_fault(name) for name in survivors]}
        caption = "Harmful faults that the test set misses even with the new inputs."
        blocks.append(Table(pd.DataFrame(faults), caption))
    if len(inputs):
        caption = (
            "Means over the targets and runs. K is the share of a fault's range that is killed."
        )
        blocks.append(Table(_methods(found.summary.frame, found.leave_one_out.frame), caption))
    export = f"Build the target `results/{home.name}/augmented`"
    advice = [
        f"{export if home.is_stored else 'Call `export(folder)`'} for the test set with these "
        "inputs. They were chosen to be hard: use them to catch training faults, and keep them "
        "out of any accuracy that you report."
    ] * bool(len(inputs))
    findings, warnings = _findings(kills, inputs, notes), _warnings(kills, inputs, notes)
    return Section("New test inputs", findings, blocks, advice, warnings)


def _findings(kills: pd.DataFrame, inputs: pd.DataFrame, notes: dict[str, Any]) -> list[str]:
    own = kills[(kills.suite == notes["suite"]) & (kills.mutant == kills.searched_against)]
    targets = own[own.mutant != CONTROL]
    if not len(targets):
        return ["No new inputs are needed: the weak set misses no harmful training fault."]
    weak, test = (
        [notes[base][moment]["score"] or 0 for moment in notes[base]] for base in ("weak", "test")
    )
    return [
        f"{inputs.image.nunique()} new inputs expose {targets.killed.sum()} of {len(targets)} "
        "training faults that the weak test set misses.",
        f"They take the weak set's mutation score from {weak[0]:.0%} to {weak[1]:.0%}, and the "
        f"whole test set's from {test[0]:.0%} to {test[1]:.0%}.",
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
        f"For each operator, the target is its harshest fault that the weak set misses. "
        f"`{notes['suite']}` picked inputs from `data.{notes['pool']}`{how}, so that the target "
        "errs and the original does not. Other instances than the search saw give the verdicts. "
        "The control has no fault, is searched against like any other, and should survive."
    )


def _scores(notes: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Suite": heading,
            **{f"Score {when}": f"{state['score']:.0%}" for when, state in notes[base].items()},
            **{
                f"Faults missed {when}": len(state["survivors"])
                for when, state in notes[base].items()
            },
            "Control": "killed" if notes[base]["after"]["control_killed"] else "survives",
        }
        for base, heading in _BASES.items()
    )


def _verdicts(kills: pd.DataFrame) -> pd.DataFrame:
    targets = kills.searched_against.dropna().unique().tolist()
    targets.sort(key=lambda name: name == CONTROL)
    table = {"Mutant": targets, "Fault": [_fault(name) for name in targets]}
    for suite, rows in kills[kills.suite != "test"].groupby("suite", sort=False):
        own = rows.set_index("mutant").loc[targets]
        cells = np.where(own.killed, "kills", "misses").tolist()
        counted = [
            f"{cell} (+{count})" for cell, count in zip(cells, own.inputs_added, strict=True)
        ]
        table |= {"Weak set": cells} if suite == "weak" else {suite: counted}
    return pd.DataFrame(table)


def _methods(summary: pd.DataFrame, left_out: pd.DataFrame) -> pd.DataFrame:
    means = summary[summary.mutant == "(mean)"].set_index("suite")
    unknown = left_out[left_out.mutant != CONTROL].groupby("suite")[["kills", "runs"]].sum()
    unknown = unknown.reindex(means.index, fill_value=0)
    table = {
        "K": means.k.map("{:.0%}".format),
        "Inputs": means.inputs_added.map("{:.0f}".format),
        "Right for the original": means.original_right.map("{:.0%}".format, na_action="ignore"),
        "Unknown faults killed": unknown.kills.astype(str) + " of " + unknown.runs.astype(str),
        "Model passes": means.passes.map("{:,.0f}".format),
    }
    return pd.DataFrame(table).fillna("").reset_index(names="Method")


def _pictures(target: str, rows: pd.DataFrame) -> Pictures:
    shown = rows.head(_MOST_PICTURES).itertuples()
    pairs = [(_side_by_side(row.seed_image, row.image), row.label_text) for row in shown]
    return Pictures(pairs, f"Seeds (left) and new inputs (right) for the fault: {_fault(target)}.")


def _side_by_side(*encoded: bytes) -> bytes:
    halves = [Image.open(io.BytesIO(image)) for image in encoded]
    for half in halves:
        half.thumbnail((_THUMBNAIL, _THUMBNAIL))
    pair, buffer = Image.fromarray(np.hstack([np.asarray(half) for half in halves])), io.BytesIO()
    pair.save(buffer, "PNG" if pair.mode == "L" else "JPEG")
    return buffer.getvalue()


def _fault(name: str) -> str:
    return Mutant.parse(name).describe()
