import numpy as np
import pandas as pd

from tests.studies import TOY, toy_subject

# An image holds its own number, and a relation writes its number beside that.
LOOKUP = """
import numpy as np, torch

class Lookup(torch.nn.Module):
    def __init__(self, name):
        super().__init__()
        self.register_buffer("answers", torch.tensor(np.load("answers.npz")[name]))

    def forward(self, images):
        source, relation = (images[:, 0, 0, :2] * 255).round().long().T
        return torch.eye(2, device=images.device)[self.answers[source, relation]] * 5

def marked(number):
    return lambda images: images.index_fill(3, torch.tensor([1]), number)

globals().update({f"mark{number}": marked(number) for number in range(1, 15)})
"""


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


def test_39_new_failures_against_7_fixed_are_worse_and_so_is_a_dead_model(project):
    now, before = np.zeros((2, 60, 15), int)
    for source in range(17):
        now[source, 1 + (source + np.arange(3 if source < 5 else 2)) % 14] = 1
    before[17, 1:5] = before[18, 5:8] = 1
    labels, images = np.arange(60)[:, None] % 2, np.zeros((60, 4, 4), np.uint8)
    images[:, 0, 0] = range(60)
    answers = {"now": now ^ labels, "before": before ^ labels, "dead": 0 * now}
    np.savez(project.folder / "answers.npz", **answers)
    np.savez(project.folder / "set.npz", images=images, labels=labels[:, 0])
    (project.folder / "mine.py").write_text(LOOKUP)
    models = {name: {"source": "mine.py:Lookup", "arguments": {"name": name}} for name in answers}
    data = {"format": "numpy", "test": "set.npz"}
    baselines = {
        "v1": {"subject": "now", "model": models["before"]},
        "v2": {"subject": "dead", "model": models["now"]},
    }
    use = [{"name": f"mark{n}", "function": f"mine.py:mark{n}"} for n in range(1, 15)]
    project.configure(
        {
            "subjects": {name: {"data": data, "model": models[name]} for name in ("now", "dead")},
            "relations": {"use": use},
            "validity": {"method": "none"},
            "review": {"baselines": baselines},
        }
    )
    project.run()
    lines = (project.results / "findings.txt").read_text().splitlines()
    [regressed] = (line for line in lines if "39 new failures and 7 fixed" in line)
    [dead] = (line for line in lines if "0 new failures and 39 fixed" in line)
    assert "is worse" in regressed and "is worse" in dead, (regressed, dead)
