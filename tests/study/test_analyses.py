from collections import defaultdict
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from scipy.stats import spearmanr

from mutamorph.config.root import Config
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.study.complementarity import correlations, delta_m
from mutamorph.stages.study.composites import (
    GAINS,
    OVERLAP,
    by_order,
    by_strength,
    composite_table,
    gains,
)
from mutamorph.stages.study.settings import SuiteConfig
from mutamorph.stages.study.shortest import shorten
from mutamorph.stages.study.suite import first_half, fragment, recommend
from tests.study.grids import NAMES, random_study, studies

PUBLISHED = {
    "MNIST": (0.36, 1.96, 0.9780, 1.4034),
    "Caltech256": (11.02, 29.76, 10.2654, 17.1692),
    "VOC": (7.45, 18.67, 5.6102, 10.3753),
    "COCO": (25.80, 51.33, 7.2004, 24.0672),
    "UTKFace": (16.28, 48.08, 4.2137, 29.7689),
}


def components(study, relation):
    steps = sorted(relation.split("+"), key=NAMES.index)
    return steps if len(steps) > 1 and set(steps) <= study.faults.keys() else None


@pytest.mark.parametrize("subject", PUBLISHED)
def test_published_failure_rates_give_the_published_gains(real_data, subject):
    rows = pd.read_csv(real_data / "published/cmr_failure_rates.csv", dtype={"CMR": str})
    rows = rows[rows["Dataset"] == subject]
    rates = rows["FR(%)"].set_axis(rows["CMR"].map("+".join))
    table = gains(rates, "dfr").assign(rate=rates, strength=rows["CMR"].map(len).to_numpy())
    means = by_strength(table, ["rate", "dfr_best", "dfr_mean"]).set_index("strength")
    assert means.loc[["1", "5"], "rate"].round(2).tolist() == list(PUBLISHED[subject][:2])
    assert means.iloc[-1, 2:].round(4).tolist() == list(PUBLISHED[subject][2:])


@given(studies)
def test_gains_overlap_and_order_match_plain_loops(study):
    table = composite_table(study.relations(), study.evidence)
    total = max(1, len(set().union(*map(study.types, study.faults))))
    by_set = defaultdict(list)
    for relation, row in table.set_index("relation").iterrows():
        if not (steps := components(study, relation)):
            assert row[[*GAINS, *OVERLAP]].isna().all()
            continue
        expected = []
        for found, whole in ((study.faults.get, study.evidence.sources), (study.types, total)):
            own, *parts = (len(found(name)) / whole for name in [relation, *steps])
            expected += [own - max(parts), own - np.mean(parts)]
        assert row[GAINS].tolist() == pytest.approx(expected)
        by_set["+".join(steps)].append(expected)
        own, best = study.types(relation), max(map(study.types, steps), key=len)
        others = set().union(*map(study.types, steps)) - best
        regions = own - best - others, own & best, own & others, best - own, others - own
        assert row[list(OVERLAP)].tolist() == list(map(len, regions))
    order = by_order(table).set_index("components")
    for name, values in by_set.items():
        found = order.loc[name, [*GAINS, *(f"{gain}_std" for gain in GAINS)]].tolist()
        assert found == pytest.approx([*np.mean(values, 0), *np.std(values, 0)])


@given(studies)
def test_delta_m_matches_a_plain_loop(study):
    shifts = np.random.default_rng(0).normal(size=(study.evidence.sources, len(NAMES), 3))
    total = max(1, len(set().union(*map(study.types, study.faults))))
    by_set = defaultdict(list)
    for relation in study.faults:
        if not (steps := components(study, relation)):
            continue
        by_rate = max(steps, key=lambda r: len(study.faults[r]) / max(1, len(study.valid[r])))
        values = []
        for best, by_types in (
            (by_rate, False),
            (max(steps, key=lambda r: len(study.types(r))), True),
        ):
            both = study.valid[relation] & study.valid[best]
            further = [
                np.linalg.norm(sum(shifts[s, NAMES.index(r)] for r in steps))
                - np.linalg.norm(shifts[s, NAMES.index(best)])
                for s in both
            ]
            own, other = (
                len(study.types(r, both) if by_types else both & study.faults[r].keys())
                for r in (relation, best)
            )
            whole = total if by_types else len(both)
            values += [np.mean(further), (own - other) / whole] if both else [np.nan] * 2
        by_set["+".join(steps)].append(values)
    table = delta_m(study.evidence, shifts).set_index("components")
    assert set(table.index) == set(by_set)
    for name, values in by_set.items():
        expected = pd.DataFrame(values).mean().tolist()
        assert table.loc[name].iloc[1:].tolist() == pytest.approx(expected, nan_ok=True)


def test_correlations_are_scipys():
    study = random_study("regression", None, 60, 0.5, 0)
    table = delta_m(study.evidence, np.random.default_rng(0).normal(size=(60, 4, 3)))
    pairs = table[table["strength"] == 2]
    expected = spearmanr(pairs["delta_m_dfr"], pairs["dfr_best"])
    assert correlations(table).iloc[0, 2:].tolist() == pytest.approx([6, *expected])
    perfect = pairs[:4].assign(dfr_best=pairs["delta_m_dfr"])
    assert correlations(perfect).iloc[0, 3:].tolist() == pytest.approx([1, 2 / 24])


@given(studies)
def test_shortest_is_the_shortest_failing_subsequence(study):
    shortest, counts = shorten(study.criteria, study.blocks)
    table = shortest.frame
    assert len(table) == counts["explained"].sum() == sum(map(len, study.faults.values()))
    assert counts["minimal"].sum() == (table["relation"] == table["shortest"]).sum()
    for row in table.itertuples():
        steps = row.relation.split("+")
        parts = ["+".join(p) for k in range(len(steps)) for p in combinations(steps, k + 1)]
        failing = [part for part in parts if row.source in study.faults.get(part, ())]
        assert row.shortest in failing
        assert row.shortest_strength == row.shortest.count("+") + 1 == failing[0].count("+") + 1
        if study.criteria.classes:
            types = {study.faults[name][row.source] for name in (row.relation, row.shortest)}
            assert row.same_prediction == (len(types) == 1)


@given(studies)
def test_suite_is_greedy_on_one_half_and_measured_on_the_other(study):
    suite = recommend(study.evidence, SuiteConfig(size=2, coverage=1), 0)
    half = first_half(study.evidence.sources, 0)
    seen, unseen = (
        {r: study.types(r, set(np.flatnonzero(m))) for r in study.faults} for m in (half, ~half)
    )
    covered = set()
    for relation in suite["relation"] if any(seen.values()) else ():
        assert relation == max(seen, key=lambda r: len(seen[r] - covered))
        covered |= seen[relation]

    def coverage(relations):
        every = set().union(*unseen.values())
        return len(set().union(*map(unseen.get, relations))) / len(every) if every else np.nan

    chance = np.mean([coverage(other) for other in combinations(unseen, len(suite))])
    found = suite.iloc[-1][["held_out_types", "random_types"]].tolist()
    assert found == pytest.approx([coverage(suite["relation"]), chance], nan_ok=True)


def test_fragment_is_a_config_that_keeps_the_relations_parameters():
    use = ["shear", {"name": "no", "kind": "blur", "size": 5, "expect": {"swap": [[6, 9]]}}, "jpeg"]
    relations = RelationsConfig(use=use, max_side=None)
    gate = Config(**yaml.safe_load(fragment(["no+shear"], relations, None))).relations
    assert gate == RelationsConfig(use=use[:2], composites=["no+shear"], max_side=None)
    assert list(yaml.safe_load(fragment(["shear"], relations, "1e3"))["subjects"]) == ["1e3"]
