"""Shows the new inputs to the judges, which no search saw, and writes the result tables."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.core.files import StrPath, write_json, write_text
from mutamorph.core.progress import progress
from mutamorph.data.batches import device
from mutamorph.data.images import encode_image
from mutamorph.models.model import Model
from mutamorph.stages.evolve import summaries
from mutamorph.stages.evolve.archives import read_inputs
from mutamorph.stages.evolve.found import Seeds
from mutamorph.stages.evolve.pool import Pool, read_seeds
from mutamorph.stages.evolve.verdicts import Trial, Tribunal
from mutamorph.stages.mutation.instances import errors_on
from mutamorph.stages.mutation.mutants import CONTROL, ORIGINAL
from mutamorph.subjects.subject import Subject
from mutamorph.tables import read_table, write_csv, write_table

_LEFT_OUT = ["suite", "run", "mutant", "inputs_added", "p_value", "effect_size", "killed"]


def errors_of(judges: Sequence[Model], inputs: Seeds) -> np.ndarray:
    return errors_on(judges, judges[0].task, inputs.images.to(device()), inputs.labels.numpy())


def stored_trials(
    archives: Sequence[StrPath], judges_of: Callable[[str], Sequence[Model]]
) -> list[Trial]:
    """A configuration's judges are loaded when a trial first asks for them, and only once."""
    stored = [read_inputs(path) for path in archives]

    @cache
    def errors(name: str) -> list[np.ndarray]:
        judges = judges_of(name)
        return [errors_of(judges, inputs) for _, inputs, _ in stored]

    def trial(index: int) -> Trial:
        table, inputs, notes = stored[index]
        pictures = pd.factorize(pd.Series([image.tobytes() for image in inputs.images.numpy()]))[0]
        targets = np.array(table["target"], object)
        return Trial(notes["suite"], notes["run"], targets, pictures, lambda n: errors(n)[index])

    return [trial(index) for index in range(len(stored))]


def write_run_verdicts(
    tribunal: Tribunal, trials: Sequence[Trial], name: str, path: StrPath
) -> None:
    """By suite and run, what K's bisection needs to choose its next step."""
    killed = {
        f"{trial.suite}/{trial.run}": tribunal.kill(trial, name)["killed"] for trial in trials
    }
    write_json(path, killed)


def judge_searches(
    subject: Subject,
    tribunal: Tribunal,
    judges_of: Callable[[str], Sequence[Model]],
    archives: Sequence[StrPath],
    pool: Pool,
    *,
    main_suite: str,
    mutants: StrPath,
    scores: StrPath,
    kills: StrPath,
    new_inputs: StrPath,
    tables: StrPath,
) -> None:
    """`mutants` and `scores` are the tables of mutation analysis. The other paths are written."""
    stored = [read_inputs(path) for path in archives]
    trials = stored_trials(archives, judges_of)
    for name in progress([ORIGINAL, *tribunal.tried], "judging", unit="mutant"):
        trials[0].errors(name)
    runs = pd.DataFrame(
        row | notes["costs"][row["mutant"]]
        for trial, (_, _, notes) in zip(trials, stored, strict=True)
        for row in tribunal.runs(trial, pool.tolerance)
    )
    redundant = set(read_table(mutants).query("redundant").mutant)
    unknown = [name for name in tribunal.missed() if name not in redundant] + [CONTROL]
    left_out = [row for trial in trials for row in tribunal.leave_one_out(trial, unknown)]
    _write_tables(Path(tables), runs, pd.DataFrame(left_out, columns=_LEFT_OUT))

    first = [trial for trial in trials if trial.run == 1]
    main = next(i for i, trial in enumerate(trials) if (trial.suite, trial.run) == (main_suite, 1))
    trial, (table, inputs, notes) = trials[main], stored[main]
    added = trial.made_for(tribunal.faulty_targets)
    counted = read_table(scores).query("reason.isna()").operator.tolist()
    facts = {"suite": main_suite, "genome": notes["genome"], "pool": pool.split}
    facts |= _before_and_after(tribunal, trial, added, counted)
    write_table(kills, pd.DataFrame(tribunal.kills(first)), facts)
    rows = table.to_pandas().assign(
        original_right=(trial.errors(ORIGINAL) <= pool.tolerance).mean(0)
    )
    own = np.isin(trial.targets, tribunal.faulty_targets)
    write_table(new_inputs, _pictured(subject, pool, rows[own], inputs[own]), facts)


def _before_and_after(
    tribunal: Tribunal, trial: Trial, added: np.ndarray, counted: list[str]
) -> dict[str, Any]:
    harmful = [n for n in tribunal.tried if n != CONTROL and tribunal.analysis.kills("train")(n)]
    facts = {}
    for base in ("test", "weak"):
        moments = {
            "before": tribunal.analysis.kills(base),
            "after": tribunal.killer(trial, added, base),
        }
        facts[base] = {
            moment: {
                "score": tribunal.overall(killed, counted),
                "survivors": [name for name in harmful if not killed(name)],
                "control_killed": killed(CONTROL),
            }
            for moment, killed in moments.items()
        }
    return facts


def _pictured(subject: Subject, pool: Pool, rows: pd.DataFrame, inputs: Seeds) -> pd.DataFrame:
    seeds = read_seeds(subject.dataset(pool.split), inputs.rows, pool.shape)
    labels = inputs.labels.numpy()
    is_set = subject.task.name == "multilabel"
    return rows.assign(
        label=[np.flatnonzero(label) for label in labels] if is_set else list(labels),
        label_text=lambda t: [subject.task.describe(label, subject.classes) for label in t.label],
        image=[encode_image(pixels) for pixels in inputs.images.numpy()],
        seed_image=[encode_image(pixels) for pixels in seeds.images.numpy()],
    )


def _write_tables(folder: Path, runs: pd.DataFrame, left_out: pd.DataFrame) -> None:
    summary, left_out_summary = summaries.summarise(runs), summaries.summarise_left_out(left_out)
    named = {
        "runs": runs,
        "summary": summary,
        "comparisons": summaries.comparisons(runs),
        "leave_one_out_runs": left_out,
        "leave_one_out": left_out_summary,
    }
    for name, table in named.items():
        write_table(folder / f"{name}.parquet", table)
        write_csv(folder / f"{name}.csv", table)
    write_text(folder / "summary.tex", summaries.summary_latex(summary))
    write_text(folder / "leave_one_out.tex", summaries.left_out_latex(left_out_summary))
