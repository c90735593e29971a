"""Shows the new inputs to the judges, which no search saw, and makes the result tables."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.core.dataset import Dataset
from mutamorph.core.progress import progress
from mutamorph.data.batches import device
from mutamorph.data.images import encode_image
from mutamorph.models.ensemble import Ensemble
from mutamorph.models.model import Model
from mutamorph.stages.evolve import summaries
from mutamorph.stages.evolve.archives import inputs_of
from mutamorph.stages.evolve.kills import KillAnalysis, Run
from mutamorph.stages.evolve.pool import Pool, read_seeds
from mutamorph.stages.evolve.result import Evolution
from mutamorph.stages.mutation.result import CONTROL, ORIGINAL, Analysis, Mutation
from mutamorph.subjects.subject import Subject
from mutamorph.tables import ResultTable

Instances = Callable[[str], Sequence[Model]]


def measured_runs(tables: Sequence[ResultTable], data: Dataset, judges_of: Instances) -> list[Run]:
    """A configuration's judges are asked for when a run first needs them, and only once."""
    inputs = [inputs_of(table, data) for table in tables]

    @cache
    def errors(name: str) -> list[np.ndarray]:
        judges = Ensemble(judges_of(name))
        return [judges.errors_on(own.images, own.labels) for own in inputs]

    def run(index: int, table: ResultTable) -> Run:
        targets, pictures = table.frame.target.to_numpy(object), table.frame.pixels.factorize()[0]
        method, number = table.notes["suite"], table.notes["run"]
        return Run(method, number, targets, pictures, lambda name: errors(name)[index])

    return [run(*entry) for entry in enumerate(tables)]


class _Answers:
    """What most judges say of each new input. It asks them while they are loaded for the kills."""

    def __init__(
        self, subject: Subject, data: Dataset, table: ResultTable, judges_of: Instances
    ) -> None:
        self._subject, self._judges_of = subject, judges_of
        self._images, self._targets = inputs_of(table, data).images, table.frame.target.to_numpy()
        sides = ("healthy_answer", "faulty_answer")
        self.columns = {side: np.full(len(self._targets), "", object) for side in sides}

    def judges_of(self, name: str) -> Sequence[Model]:
        judges, is_healthy = self._judges_of(name), name == ORIGINAL
        if len(rows := np.flatnonzero(is_healthy | (self._targets == name))):
            scores = Ensemble(judges).scores([(rows, self._images[rows].to(device()))])
            votes = self._subject.task.decide(scores).numpy().swapaxes(0, 1)
            column = self.columns["healthy_answer" if is_healthy else "faulty_answer"]
            column[rows] = list(map(self._usual, votes))
        return judges

    def _usual(self, votes: np.ndarray) -> str:
        task = self._subject.task
        if not task.has_classes:
            return task.describe(np.median(votes, 0), None)
        words = Counter(task.describe(task.stored(vote), self._subject.classes) for vote in votes)
        ((answer, voters),) = words.most_common(1)
        return f"{answer} ({voters} of {len(votes)})"


def score_new_inputs(
    subject: Subject,
    mutation: Mutation,
    analysis: Analysis,
    judges_of: Instances,
    pool: Pool,
    tables: Sequence[ResultTable],
) -> Evolution:
    """`tables` are the searches' runs. The first of `guided`, or else of all, gives the inputs."""
    kills = KillAnalysis(analysis, mutation.targets, mutation.tried)
    main = next((i for i, table in enumerate(tables) if table.notes["suite"] == "guided"), 0)
    data = subject.dataset(pool.split)
    answers = _Answers(subject, data, tables[main], judges_of)
    runs = measured_runs(tables, data, answers.judges_of)
    for name in progress([ORIGINAL, *kills.tried], "scoring new inputs", unit="mutant"):
        runs[0].errors(name)
    by_target = pd.DataFrame(
        row | table.notes["costs"][row["mutant"]]
        for run, table in zip(runs, tables, strict=True)
        for row in kills.by_target(run, pool.tolerance)
    )
    redundant = set(mutation.mutants.frame.query("redundant").mutant)
    unknown = [n for n in kills.missed(analysis.kills("weak")) if n not in redundant] + [CONTROL]
    left_out = pd.DataFrame(row for run in runs for row in kills.leave_one_out(run, unknown))

    run, table = runs[main], tables[main]
    counted = mutation.operators.frame.query("reason.isna()").operator.tolist()
    notes = {"suite": run.method, "genome": table.notes["genome"], "pool": pool.split}
    notes |= {base: _before_and_after(kills, run, base, counted) for base in ("test", "weak")}
    right = (run.errors(ORIGINAL) <= pool.tolerance).mean(0)
    new_inputs = _pictured(subject, pool, table, right).assign(**answers.columns)
    new_inputs = new_inputs[run.targets != CONTROL]
    return Evolution(
        kills=ResultTable.of(pd.DataFrame(kills.kills([r for r in runs if r.number == 1])), notes),
        new_inputs=ResultTable.of(new_inputs, notes),
        runs=ResultTable.of(by_target),
        summary=ResultTable.of(summaries.summarise(by_target)),
        comparisons=ResultTable.of(summaries.comparisons(by_target)),
        leave_one_out_runs=ResultTable.of(left_out),
        leave_one_out=ResultTable.of(summaries.summarise_left_out(left_out)),
    )


def _before_and_after(kills: KillAnalysis, run: Run, base: str, counted: list[str]) -> Any:
    after = kills.killer(run, run.made_for(kills.faulty_targets), base)
    return {
        moment: {
            "score": kills.overall(killed, counted),
            "survivors": kills.missed(killed),
            "control_killed": killed(CONTROL),
        }
        for moment, killed in {"before": kills.analysis.kills(base), "after": after}.items()
    }


def _pictured(subject: Subject, pool: Pool, table: ResultTable, right: np.ndarray) -> pd.DataFrame:
    data, task = subject.dataset(pool.split), subject.task
    inputs = inputs_of(table, data)
    labels = [task.stored(label) for label in inputs.labels.numpy()]
    seeds = read_seeds(data, inputs.rows, pool.shape)
    return table.frame.drop(columns="pixels").assign(
        original_right=right,
        label=labels,
        label_text=[task.describe(label, subject.classes) for label in labels],
        image=[encode_image(pixels) for pixels in inputs.images.numpy()],
        seed_image=[encode_image(pixels) for pixels in seeds.images.numpy()],
    )
