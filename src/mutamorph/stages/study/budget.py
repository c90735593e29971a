"""Spends a fixed number of model passes where failures are likeliest."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch

from mutamorph.core.class_names import short_name
from mutamorph.core.progress import progress
from mutamorph.core.seeding import derive_seed
from mutamorph.core.tasks.base import Task
from mutamorph.data.batches import in_id_order
from mutamorph.relations.criteria import Criteria
from mutamorph.relations.followups import Followups
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.study.planner import Planner
from mutamorph.stages.study.settings import BudgetConfig
from mutamorph.subjects.subject import Subject
from mutamorph.tables import ResultTable
from mutamorph.validity.validity import Validity

_ROUNDS, _SMALLEST_ROUND = 60, 8
_PROPOSALS_A_PASS = 5
_LARGEST_LOGIT = 1e4

Run = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From sources and nodes to the positions of the valid pairs, and the model's scores for them."""


@dataclass(frozen=True)
class Finds:
    """The first failure of each source that has one, in the order in which they were found."""

    searched: int
    passes: int
    rejected: int
    sources: np.ndarray
    nodes: np.ndarray
    before: np.ndarray
    after: np.ndarray
    found_at: np.ndarray
    """The passes that had been spent by then."""


def margins(task: Task, scores: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """How far each row of scores is from disagreeing with `expected`; negative once it does."""
    limit = _LARGEST_LOGIT if task.has_classes else np.inf
    values = torch.from_numpy(scores).double().clamp(-limit, limit)
    return task.margins(values, torch.from_numpy(expected)).numpy()


def runner(subject: Subject, followups: Followups, validity: Validity) -> Run:
    def run(sources: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stream, cells = followups.pairs(sources, nodes), np.stack([sources, nodes], 1)
        stream = validity.valid_only(stream) if nodes.any() else stream
        parts = list(subject.model.run(stream, lambda at: followups.describe(cells[at])))
        if not parts:
            return sources[:0], np.zeros((0, subject.model.width), np.float32)
        return np.sort(np.concatenate([ids for ids, _ in parts])), in_id_order(parts).numpy()

    return run


def search(
    run: Run,
    task: Task,
    criteria_for: Callable[[np.ndarray], Criteria],
    sources: int,
    passes: int,
    seed: int,
) -> Finds:
    """A budget too small for every source goes to a seeded sample of them."""
    seed = derive_seed(seed, "budget")
    order = np.random.default_rng(seed).permutation(sources)
    sample = np.sort(order[: -(-passes // 2)])
    scores = run(sample, np.zeros_like(sample))[1]
    before = task.decide(torch.from_numpy(scores)).numpy()
    criteria = criteria_for(before)
    planner = Planner(criteria.tree, margins(criteria.task, scores, before), seed)
    spent, rejected = len(sample), 0
    found = [(sample[:0], sample[:0], before[:0], before[:0], sample[:0])]
    size = max(_SMALLEST_ROUND, (passes - spent) // _ROUNDS)
    with progress(None, "budget", total=passes - spent, unit="pass") as bar:
        while spent < passes and spent + rejected < _PROPOSALS_A_PASS * passes:
            rows, nodes = planner.propose(min(size, passes - spent))
            if not len(rows):
                break
            kept, scores = run(sample[rows], nodes)
            planner.reject(np.delete(nodes, kept))
            rejected += len(rows) - len(kept)
            if not len(kept):
                continue
            rows, nodes = rows[kept], nodes[kept]
            expected = _expected(criteria, before[rows], nodes)
            after = task.decide(torch.from_numpy(scores)).numpy()
            failed = criteria.task.disagree(expected, after)
            planner.learn(rows, nodes, margins(criteria.task, scores, expected), failed)
            columns = sample[rows], nodes, before[rows], after, spent + 1 + np.arange(len(rows))
            found.append(tuple(column[failed] for column in columns))
            spent += len(rows)
            bar.update(len(rows))
    return Finds(len(sample), spent, rejected, *map(np.concatenate, zip(*found, strict=True)))


def spend(
    subject: Subject,
    relations: RelationsConfig,
    validity: Validity,
    budget: BudgetConfig,
    tolerance: float | None = None,
) -> ResultTable:
    relations.refuse_directions("Budget mode")
    data, task = subject.inputs("test"), subject.task
    followups = Followups(data, relations, subject.seed)
    finds = search(
        runner(subject, followups, validity),
        task,
        lambda own: Criteria(task.fitted(lambda: own, tolerance, None), relations, subject.classes),
        len(data),
        budget.passes_for(len(data)),
        subject.seed,
    )
    predictions = {"source_prediction": finds.before, "followup_prediction": finds.after}
    table = pa.table(
        {
            "source": finds.sources,
            "name": pa.array(data.names[finds.sources], pa.string()),
            "relation": pa.array(followups.tree.names).take(finds.nodes),
            **{side: task.as_column(values) for side, values in predictions.items()},
            "passes": finds.found_at,
        }
    )
    summary = (
        f"Budget mode found {len(table):,} failing sources among {finds.searched:,}, with "
        f"{finds.passes:,} model passes. It looked where failures were likeliest, so this count "
        "gives no failure rate."
    )
    counts = {key: getattr(finds, key) for key in ("searched", "passes", "rejected")}
    names = subject.classes and [short_name(name) for name in subject.classes]
    notes = {"summary": summary, "sources": len(data), "task": task.name, "class_names": names}
    return ResultTable(table, notes | counts)


def _expected(criteria: Criteria, before: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    expected = before.copy()
    for node in np.unique(nodes):
        expected[nodes == node] = criteria.expected(before[nodes == node], node)
    return expected
