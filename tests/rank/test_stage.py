import numpy as np
import pandas as pd
import pytest
from safetensors.torch import save_file

from mutamorph.core.errors import MutamorphError
from mutamorph.report.blocks import Chart
from mutamorph.stages.rank import measuring, tuning
from mutamorph.stages.rank.batches import read_batch
from mutamorph.stages.rank.features import measure_inputs, measure_split
from mutamorph.stages.rank.ranker import Ranker
from mutamorph.stages.rank.ranking import Features, rank_inputs
from mutamorph.stages.rank.reference import announce_passes
from mutamorph.stages.rank.scorer import Scorer
from mutamorph.stages.rank.settings import FeatureConfig, RankerConfig
from mutamorph.stages.rank.spec import make_spec
from tests.rank.stored import Stored
from tests.workflow import stored_section


@pytest.fixture(scope="module")
def usual(digits, tmp_path_factory):
    return Stored(digits.subject(), tmp_path_factory.mktemp("usual"))


def sources_of(table):
    return table[table["relation"] == ""]


def test_the_default_finds_mistakes_sooner_than_the_baselines(usual):
    areas = usual.areas["sources"]
    assert areas["default"] > max(areas["deepgini"], areas["prima"]) > areas["random"] + 0.2
    assert usual.ranking["rank"].tolist() == list(range(1, len(usual.ranking) + 1))
    assert usual.ranking["score"].is_monotonic_decreasing
    assert usual.queue["source"].tolist() == sources_of(usual.ranking)["source"].tolist()
    assert sorted(usual.queue["source"]) == list(range(250))
    assert len(usual.areas["followups"]) == 4
    assert sum(name.startswith("prima.") for name in usual.scorer.features) == 135


def test_test_labels_change_no_score(usual, digits, tmp_path):
    images, labels = digits.parts["test"]
    shuffled = digits.subject(test=(images, np.random.default_rng(0).permutation(labels)))
    other = Stored(shuffled, tmp_path)
    pd.testing.assert_frame_equal(other.ranking, usual.ranking, check_exact=True)
    assert other.scorer == usual.scorer
    assert other.areas["sources", "default"] < usual.areas["sources", "default"]


def test_shards_follow_ups_and_the_memory_bound_change_no_feature(usual, monkeypatch):
    subject, reference = usual.subject, usual.ranker.reference
    shards = [measure_split(subject, "test", reference, usual.sample, (n, 3)) for n in range(3)]
    pd.testing.assert_frame_equal(Features.of(shards).table, usual.test.table, check_exact=True)
    expected = sources_of(usual.test.table).reset_index(drop=True)
    alone = measure_split(subject, "test", reference).frame
    pd.testing.assert_frame_equal(*(t.drop(columns="validity") for t in (alone, expected)))
    monkeypatch.setattr(measuring, "_OUTPUT_VALUES", 2000)
    parts = measure_inputs(subject, subject.dataset("test"), reference).frame.filter(like=".")
    pd.testing.assert_frame_equal(parts, expected[parts.columns], atol=1e-4)


def test_a_halved_test_set_keeps_ranked_labels_from_ranker_and_neighbours(digits, tmp_path):
    images, labels = digits.parts["test"]
    first = Stored(digits.subject(validation=None, train=None), tmp_path / "first")
    ranked = first.queue["source"].to_numpy()
    assert len(ranked) == len(first.ranker.reference.known.keys) == 125
    assert set(first.ranking["source"]) == set(ranked)
    changed = labels.copy()
    changed[ranked] = np.random.default_rng(0).permutation(labels[ranked])
    subject = digits.subject(test=(images, changed), validation=None, train=None)
    pd.testing.assert_frame_equal(Stored(subject, tmp_path / "second").ranking, first.ranking)


@pytest.mark.parametrize("train", [{}, {"train": None}], ids=["training set", "validation only"])
def test_random_validation_labels_give_no_cross_validated_skill(digits, tmp_path, train):
    """Half of the labels agree with the model, by coin toss; a leak would show which."""
    images, _ = digits.parts["validation"]
    subject = digits.subject()
    predicted = subject.model.predict(subject.dataset("validation"))
    rng = np.random.default_rng(0)
    labels = (predicted + rng.integers(2, size=400) * rng.integers(1, 10, size=400)) % 10
    stored = Stored(digits.subject(validation=(images, labels), **train), tmp_path, followups=0)
    areas = tuning.cross_validate(stored.learning, stored.config.ranker, 0)
    assert areas.mean() == pytest.approx(2 / 3, abs=0.06)


def test_a_follow_up_never_has_its_source_as_a_neighbour(digits, tmp_path):
    relations = {"use": [{"name": "brightness", "factor": 0.9}]}
    stored = Stored(digits.subject(train=None), tmp_path, relations=relations, followups=1)
    table = stored.learning.table
    assert len(table) == 800
    assert table["neighbours.input.distance_to_class"].min() > 0.002


def test_validity_filters_the_drawn_follow_ups_and_leaves_the_sources(digits, tmp_path):
    stored = Stored(digits.subject(), tmp_path, features=["uncertainty"])
    before, table = stored.ranking, stored.test.table
    table["validity"] = table["source"] % 2
    config = stored.config.ranker
    after = rank_inputs(stored.learning, stored.test, stored.scorer, config, 0.5, 0).ranking.frame
    kept = before[(before["relation"] == "") | (before["source"] % 2 == 0)]
    assert 250 < len(kept) < len(before)
    columns = ["source", "relation", "score"]
    assert after[columns].values.tolist() == kept[columns].values.tolist()


def test_a_validation_set_without_errors_gives_the_label_free_score(digits, tmp_path, caplog):
    subject = digits.subject()
    predicted = subject.model.predict(subject.dataset("validation"))
    stored = Stored(digits.subject(validation=(digits.parts["validation"][0], predicted)), tmp_path)
    assert "right on all 400 labelled inputs" in caplog.text
    areas = stored.areas["sources"]
    assert list(areas.index) == ["random", "deepgini", "default"]
    assert areas["default"] > areas["deepgini"]
    with pytest.raises(MutamorphError, match="0 of 400 are wrong"):
        tuning.cross_validate(stored.learning, RankerConfig(), 0)


def test_without_any_label_all_inputs_are_ranked(digits, usual, tmp_path):
    subject = digits.subject(test=(digits.parts["test"][0], None), validation=None, train=None)
    stored = Stored(subject, tmp_path)
    assert stored.quality.empty
    assert len(stored.queue) == 250
    errors = sources_of(usual.test.table).set_index("source")["error"]
    assert errors[stored.queue["source"][:50]].mean() > 2 * errors.mean()
    assert "cannot be scored" in stored_section("rank", tmp_path).findings[0]


def test_copies_of_ranked_inputs_teach_nothing(digits, usual, tmp_path, caplog):
    parts = zip(digits.parts["validation"], digits.parts["test"], strict=True)
    both = tuple(np.concatenate(each) for each in parts)
    stored = Stored(digits.subject(validation=both), tmp_path, followups=0)
    assert "250 of the 650 inputs" in caplog.text
    assert len(stored.ranker.reference.known.keys) == len(usual.ranker.reference.known.keys)
    assert stored.learning.learning_sources["source"].tolist() == list(range(400))


def test_without_prima_an_input_takes_21_passes(digits, tmp_path, caplog):
    groups = ["uncertainty", "neighbours", "relations"]
    stored = Stored(digits.subject(), tmp_path, features=groups, followups=0)
    announce_passes(stored.subject, stored.ranker.reference.spec)
    assert "for ranking: up to 21 " in caplog.text
    assert stored.notes["passes_per_input"] == 21
    assert list(stored.quality["method"]) == ["random", "deepgini", "default"]


@pytest.mark.parametrize(
    ("products", "prima", "expected"),
    [
        (10**5, {}, ("full", 100)),
        (10**7, {}, ("light", 25)),
        (10**9, {}, (None, 0)),
        (10**9, {"setting": "full"}, ("full", 100)),
        (10**9, {"model_mutants": 5}, ("light", 5)),
        (None, {"setting": "light"}, ("light", 0)),
    ],
)
def test_auto_spares_large_models(products, prima, expected):
    spec = make_spec(FeatureConfig(prima=prima), "image", products, [], 0)
    assert (spec.prima, spec.model_mutants) == expected


def test_own_mutants_are_one_more_rule(digits, tmp_path):
    subject, folder = digits.subject(), tmp_path / "mutants"
    folder.mkdir()
    weights = {name: t.cpu() for name, t in subject.model.network.state_dict().items()}
    save_file(weights, folder / "same.safetensors")
    negated = {name: -t if name.startswith("output") else t for name, t in weights.items()}
    save_file(negated, folder / "negated.safetensors")
    stored = Stored(subject, tmp_path, mutants=[str(folder)], features=["prima"], followups=0)
    assert set(stored.test.table["prima.own_mutants.kills"]) == {1}


def test_the_saved_ranker_scores_a_new_batch_as_it_scored_the_test_set(usual, digits, tmp_path):
    expected = sources_of(usual.ranking).sort_values("source")["score"].to_numpy()
    batch = read_batch(usual.subject, digits.save(digits.parts["test"][0], None))
    usual.ranker.save(tmp_path)
    scored = Ranker.load(tmp_path).score(usual.subject, batch)
    assert scored.scores.tolist() == expected.tolist()
    assert 250 * 21 < scored.passes <= 250 * (21 + 9 * 3)


def test_training_inputs_are_scored_without_their_own_labels(usual, digits, tmp_path):
    images, labels = digits.parts["train"]
    relabelled = digits.subject(train=(images, np.where(np.arange(800) == 5, 9 - labels, labels)))
    scores = [
        Ranker(each.ranker.reference, usual.scorer)
        .score(each.subject, each.subject.dataset("train"), np.array([5]))
        .scores
        for each in (usual, Stored(relabelled, tmp_path, followups=0))
    ]
    assert scores[0] == scores[1]


def test_a_damaged_ranker_is_named(tmp_path):
    (tmp_path / "ranker.json").write_text('{"format_version": 2}')
    with pytest.raises(MutamorphError, match="Delete it"):
        Scorer.load(tmp_path / "ranker.json")


def test_tuning_orders_the_settings(usual, monkeypatch, caplog):
    monkeypatch.setattr(tuning, "_GRID", {"trees": (1,), "depth": (1, 2)})
    tuned = tuning.tune(usual.learning, usual.config.ranker, 0).frame
    assert len(tuned) == 3
    assert tuned["rauc_all"].is_monotonic_decreasing
    assert tuned["rauc_all"].min() > 0.9
    assert "cross-validated" in caplog.text


def test_the_report_counts_the_mistakes_at_the_head_of_the_queue(usual):
    errors = sources_of(usual.test.table).set_index("source")["error"]
    shown = stored_section("rank", usual.folder)
    head = int(shown.findings[0].split()[3])
    found = errors[usual.queue["source"][:head]].sum()
    assert f"finds {found:.0f} of the {errors.sum():.0f} mistakes among" in shown.findings[0]
    assert sum(isinstance(block, Chart) for block in shown.blocks) == 2
