"""Scores, targets and the report, on errors whose verdicts are known beforehand."""

import numpy as np
import pytest

from mutamorph.core.errors import MutamorphError
from mutamorph.core.gate import CheckConfig
from mutamorph.core.tasks.table import TASKS
from mutamorph.report.blocks import Table
from mutamorph.stages.mutation.analysis import Analysis
from mutamorph.stages.mutation.applicable import most_configurations
from mutamorph.stages.mutation.gate import check
from mutamorph.stages.mutation.given import given_files
from mutamorph.stages.mutation.mutants import Mutant
from mutamorph.stages.mutation.outcomes import weak_rows
from mutamorph.stages.mutation.result import load
from mutamorph.stages.mutation.scoring import score_mutants
from mutamorph.stages.mutation.search import Search, SearchSpace, Span
from mutamorph.stages.mutation.settings import KillingConfig, TrainedConfig, WeakConfig
from tests.workflow import stored_section

# How many inputs of (train, the hard half of test, the weak half) a mutant adds to the errors.
HARM = {"ARM-a": (60, 5, 5), "ARM-b": (9, 5, 0), "ARM-c": (5, 0, 0), "ARM-d": (0, 5, 5)}
SPACE = SearchSpace(
    {
        "TCL": Search(span=Span("TCL", 0, 100, 5, 2)),
        "ARM": Search(list(HARM)),
        "HDB": Search(["HDB"]),
    },
    {"VRM": "nothing stops early"},
)


def outcomes(name, splits=("train", "test")):
    mutant = Mutant.parse(name)
    harm = HARM.get(name, (0, 0, 0))
    if mutant.operator == "TCL":
        harm = [5 * (mutant.value >= least) for least in (25, 50, 75)]
    train, hard, weak = errors = np.zeros((3, 10, 100), np.float32)
    errors[:, ::2, -1] = 1
    for part, count in zip(errors, harm, strict=True):
        part[:, :count] = 1
    stored = {"train": train, "test": np.hstack([weak, hard])}
    sizes = {f"{split}_size": stored[split].shape[1] for split in splits}
    return (
        {split: stored[split] for split in splits}
        | sizes
        | dict.fromkeys(["diverged", "guessing"], np.zeros(10))
    )


def score(folder, space=SPACE, outcomes=outcomes, drop_unstable=False):
    analysis = Analysis(space, outcomes, np.arange(100), KillingConfig())
    score_mutants(analysis, "classification", drop_unstable).save(folder)
    found = load(folder)
    operators, mutants = found.operators.frame, found.mutants.frame
    return operators.set_index("operator"), mutants.set_index("mutant"), found.notes


def test_scores_count_only_what_the_training_data_kills(tmp_path):
    operators, mutants, notes = score(tmp_path)
    figures = operators[["score", "weak_score", "killability"]]
    assert figures.loc["TCL"].tolist() == pytest.approx([50 / 75, 25 / 75, 0.75])
    assert figures.loc["ARM"].tolist() == pytest.approx([2 / 3, 1 / 3, 3 / 4])
    assert (notes["score"], notes["weak_score"]) == pytest.approx((2 / 3, 1 / 3))
    assert operators.target.dropna().tolist() == ["TCL-71.88", "ARM-b"]
    assert operators.reason.dropna().index.tolist() == ["HDB", "VRM"]
    assert mutants.triviality["ARM-a"] == pytest.approx(0.6)
    assert mutants.index[mutants.redundant].tolist() == ["ARM-a"]
    assert not mutants.loc["control", ["killed_train", "killed_test", "killed_weak"]].any()
    assert len(mutants) - 1 <= most_configurations(SPACE, 3)

    page = stored_section("mutation", tmp_path)
    assert "mutation score is 66.7%" in page.findings[0]
    missed = next(block.rows for block in page.blocks if isinstance(block, Table))
    assert "c has lost its activation" in missed.Fault.tolist()
    assert set(missed["Test set"]) == {"misses it"} and set(missed["Does harm"]) == {"yes"}


def test_without_training_data_every_mutant_counts(tmp_path):
    space = SearchSpace.of_names([*HARM, "my_bug"])
    operators, _, notes = score(tmp_path, space, lambda name: outcomes(name, ["test"]))
    assert operators.score.to_dict() == {"ARM": 0.75, "my_bug": 0} and notes["score"] == 0.375
    assert "3 of 5" in stored_section("mutation", tmp_path).findings[0]


def test_nothing_killable_gives_no_score(tmp_path):
    assert score(tmp_path, SearchSpace.of_names(["HDB"]))[2]["score"] is None
    assert "no mutation score" in stored_section("mutation", tmp_path).findings[0]


def test_a_narrow_kill_is_unstable(tmp_path):
    def narrow(name):
        stored = outcomes(name)
        stored["train"][[0, 1, 2, 3, 5, 7], 0] = name == "HDB"
        return stored

    space = SearchSpace.of_names(["HDB", "ARM-a"])
    operators, mutants, notes = score(tmp_path, space, narrow)
    assert mutants.killed_train["HDB"] and operators.stable.tolist() == [False, True]
    assert (notes["score"], score(tmp_path, space, narrow, True)[2]["score"]) == (0.5, 1)


@pytest.mark.parametrize("split", [None, "train", "test"])
def test_a_killed_control_fails_the_gate_whatever_the_score(tmp_path, split):
    def unlucky(name):
        stored = outcomes(name)
        if split and name == "control":
            stored[split][:, :5] = 1
        return stored

    assert score(tmp_path, SearchSpace.of_names(["ARM-a"]), unlucky)[2]["score"] == 1
    checks = check(load(tmp_path), CheckConfig(min_mutation_score=0.9)).checks
    assert [c.what for c in checks if not c.passed] == ["fault-free control"] * bool(split)
    assert len(stored_section("mutation", tmp_path).warnings) == bool(split)


def test_the_weak_set_holds_the_easiest_labelled_inputs():
    ease = np.array([0.5, 1 - 1e-12, np.nan, 0.99, 0.7])
    assert weak_rows(ease, WeakConfig(), TASKS["classification"]).tolist() == [1, 3]
    assert weak_rows(ease, WeakConfig(confidence=1), TASKS["classification"]).tolist() == [1]
    with pytest.raises(MutamorphError, match=r"highest is 0\.5"):
        weak_rows(ease[:1], WeakConfig(confidence=0.9), TASKS["classification"])


def test_no_given_instance_has_two_roles(tmp_path):
    for number in range(1, 23):
        (tmp_path / f"run{number}.PT").write_text(str(min(number, 21)))
    trained = TrainedConfig(original=str(tmp_path), mutants={"bug": str(tmp_path / "none")})
    own = str(tmp_path / "run1.PT")
    parts = [
        [int(file.read_text()) for file in files]
        for name in ("original", "control")
        for files in given_files(trained, name, 5, own).values()
    ]
    assert parts == [[2, 3, 4, 5], list(range(6, 16)), [16, 17], [18, 19, 20, 21]]
    with pytest.raises(MutamorphError, match="holds 0 different files"):
        given_files(trained, "bug", 5, own)
