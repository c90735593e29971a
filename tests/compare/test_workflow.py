import pandas as pd

from tests.studies import TOY, toy_subject


def test_from_a_config_to_the_report_with_a_baseline_and_a_filled_sheet(project):
    baselines = {"old": {"model": TOY | {"arguments": {"seed": 1}}}}
    project.configure(
        {
            "stages": ["failures", "evolve"],
            "subjects": {"toy": toy_subject(project.folder, 60)},
            "review": {"baselines": baselines, "sample_size": 3},
        }
    )
    printed = project.run("all", "human_check", "results/toy/followups/31", "--cores", 1)
    assert printed.count("generating follow-ups") == printed.count("validating follow-ups") == 1
    assert len(list(project.results.glob("toy/followups/31/000??.png"))) == 60
    findings = (project.results / "findings.txt").read_text()
    assert f"{len(project.table('toy/baselines/old/new'))} new failures" in findings
    assert "Skipped evolve" in findings and "labels" in findings

    path = project.folder / "human_check/toy/sheet.csv"
    pd.read_csv(path).assign(valid="yes").to_csv(path, index=False)
    filled = path.read_bytes()
    printed = project.run("all", "human_check", "--forcerun", "export_sample", "--cores", 1)
    assert path.read_bytes() == filled and "left as it is" in printed
    assert "predicting" not in printed
    checked = project.table("toy/human_check")
    wrong = f"on {(~checked['accepted']).sum()} of {len(pd.read_csv(path))} answers"
    assert wrong in (project.results / "report.html").read_text()
