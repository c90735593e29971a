import pandas as pd
import yaml

from mutamorph.config.root import Config


def test_the_whole_study_runs_and_reaches_the_report(project):
    data = {"format": "mlxtend", "test": "m", "train": "m", "limit": 150, "train_limit": 400}
    config = {
        "stages": ["failures", "study"],
        "subjects": {"digits": {"data": data, "model": {"source": "builtin:small_cnn"}}},
        "relations": {"use": ["rotation", "shear", "translation", "blur"], "strength": 3},
        "validity": {"method": "none"},
        "study": {
            "augmentation": {"methods": ["online"], "draws": 2, "composites": 5},
            "budget": {},
        },
    }
    project.configure(config)
    printed = project.run("--cores", 1)
    study = project.results / "digits" / "study"
    assert "gives no failure rate" in printed
    assert {path.stem for path in (study / "figures").glob("*.pdf")} == {
        *("suite", "validity", "gains", "overlap", "order"),
        *("complementarity", "augmentation", "budget"),
    }
    for sheet in study.glob("*.csv"):
        assert pd.read_csv(sheet).shape == project.table(f"digits/study/{sheet.stem}").shape
    keys = ["source", "relation"]
    failures = project.table("digits/failures")[keys]
    assert project.table("digits/study/shortest")[keys].equals(failures)
    found = project.table("digits/study/budget")
    assert len(found.merge(failures)) == len(found) > 0
    plain = project.table("digits/study/augmentation_draws").query("model == 'plain'")
    both = plain.merge(project.table("digits/relations"), on="relation")
    assert len(both) > 8
    assert both["failures_x"].equals(both["failures_y"])
    gate = Config(**config | yaml.safe_load((study / "suite.yaml").read_text()))
    assert gate.relations_of("digits").composites == list(
        project.table("digits/study/suite")["relation"]
    )
    assert "A suite of" in (project.results / "findings.txt").read_text()
