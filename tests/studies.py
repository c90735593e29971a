"""The steps from a config to the report, in one process."""

import numpy as np

from mutamorph.config.root import Config
from mutamorph.core.gate import CheckConfig
from mutamorph.data.splits import read_split
from mutamorph.relations.followups import Followups
from mutamorph.relations.measuring import find_repeats, predict, validate
from mutamorph.relations.shards import load_measurements, write_manifest, write_measurements
from mutamorph.report.page import render
from mutamorph.stages.compare.pairing import compare_models
from mutamorph.stages.failures.gallery import draw_gallery
from mutamorph.stages.failures.judge import judge
from mutamorph.stages.table import stored_entry
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.tables import read_table
from tests import toys
from tests.workflow import stored_section

TOY = {"source": f"{toys.__file__}:build"}
HARSH = [{"name": "rotation", "degrees": 25}, {"name": "brightness", "factor": 0.5}, "noise"]


def toy_subject(folder, count=30, task="classification", labels=None, **more):
    folder.mkdir(parents=True, exist_ok=True)
    arrays = {} if labels is None else {"labels": labels}
    np.savez(folder / "images.npz", images=toys.pictures(count).transpose(0, 2, 3, 1), **arrays)
    data = {"format": "numpy", "test": str(folder / "images.npz")}
    relations = {"use": HARSH, "strength": 2}
    return {"task": task, "data": data, "model": TOY, "relations": relations} | more


class Study:
    """With a `threshold`, a follow-up is valid if its mean darkness is at most that."""

    def __init__(self, folder, subject, threshold=None, shards=2):
        self.folder, self.name = folder, folder.name
        self.config = Config(subjects={self.name: subject})
        self.relations = self.config.relations_of(self.name)
        self.data = read_split(self.config.data_spec(self.name), "test")
        self.followups = Followups(self.data, self.relations, 0)
        self.rows = [self.data.shard_rows(shard, shards) for shard in range(shards)]
        self.is_validated = bool(threshold)
        self.measured = self.measure(self.config, "own")
        self.judge(threshold)
        self.gallery(self.found.failures, "work")
        self.plan = {"name": self.name, "kind": "subject", "parts": [["failures"]], "skipped": []}

    def measure(self, config, name):
        subject = ConfiguredSubject(config.subject_spec(self.name))
        files = {
            kind: [self.folder / f"work/{name}/{kind}-{n}" for n in range(len(self.rows))]
            for kind in ("manifests", "predictions", "scores")
        }
        notes = {"task": subject.task.name, "classes": subject.classes}
        for rows, manifest, answers, scores in zip(self.rows, *files.values(), strict=True):
            repeats = list(find_repeats(self.followups, rows))
            write_manifest(manifest, repeats, self.followups.tree.size)
            write_measurements(answers, predict(self.followups, subject.model, repeats), notes)
            if self.is_validated:
                write_measurements(scores, validate(self.followups, _darkness, repeats), {})
        return load_measurements(files if self.is_validated else files | {"scores": []})

    def judge(self, threshold):
        tolerance = self.config.subjects[self.name].tolerance
        self.found = judge(self.data, self.measured, self.relations, threshold, tolerance)
        self.found.save(self.folder)

    def gallery(self, pairs, home):
        drawn = draw_gallery(self.followups, self.found, pairs, 0)
        drawn.save(self.folder / home / "gallery.parquet")

    def compare(self, subject, name="old"):
        rival = self.measure(Config(subjects={self.name: subject}), name)
        compared = compare_models(name, self.data, self.found, self.measured, rival)
        compared.save(self.folder / "baselines" / name)
        self.gallery(compared.new, f"work/baselines/{name}")
        self.plan["parts"].append(["compare", name])

    def section(self, stage, *arguments):
        return stored_section(stage, self.folder, *arguments)

    def entry(self, **limits):
        gated = {"checked": self.plan["parts"][:1], "unchecked": []}
        return stored_entry(self.folder.parent, self.plan | gated, CheckConfig(**limits))

    def report(self, **limits):
        """The page and its findings."""
        return render([lambda: self.entry(**limits)])

    def table(self, name):
        return read_table(self.folder / f"{name}.parquet")

    def pairs(self, name):
        return set(self.table(name)[["source", "relation"]].itertuples(index=False, name=None))


def _darkness(stream):
    return ((ids, 255 - batch.float().mean((1, 2, 3))) for ids, batch in stream)
