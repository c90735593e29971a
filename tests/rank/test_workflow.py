import re

import pandas as pd

from tests.rank.staged import FEW_MUTANTS


def planned(project, config):
    project.configure(config)
    return set(re.findall(r"^(\w+) +\d+$", project.run("--dry-run"), re.M)) - {"total", "all"}


def test_the_stage_runs_and_cheap_settings_rerun_no_network(project, digits):
    batches = {"new": digits.save(digits.parts["train"][0][:30], None)}
    config = {
        "stages": ["rank"],
        "subjects": {"digits": {"data": digits.data(validation=None), "model": digits.model}},
        "ranking": {"prima": FEW_MUTANTS, "subjects": {"digits": {"batches": batches}}},
    }
    project.configure(config)
    assert "ranked inputs finds" in project.run("all", "results/digits/features.csv", "--cores", 1)
    ranking = project.table("digits/ranking")
    assert list(ranking) == ["source", "relation", "rank", "score"]
    assert (ranking["relation"] == "").sum() == 125 < len(ranking)
    assert len(project.table("digits/ranking_quality")) == 8
    assert len(pd.read_csv(project.results / "digits/queues/new.csv")) == 30
    features = pd.read_csv(project.results / "digits/features.csv")
    assert features["validity"].between(0, 1e6).all()

    assert planned(project, config | {"validity": {"false_alarm": 0.1}}) == {"rank", "report"}
    config["ranking"] |= {"ranker": {"depth": 2}, "subjects": {}}
    assert planned(project, config) == {"rank_train", "rank", "report"}
