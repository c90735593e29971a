"""The steps from a config to the report, in one process."""

import numpy as np

from mutamorph.config.root import Config
from mutamorph.failures.generate import generate
from mutamorph.failures.judge import write_tables
from mutamorph.failures.measure import measure
from mutamorph.failures.outcomes import Shard
from mutamorph.failures.predict import predict
from mutamorph.relations.followups import Followups
from mutamorph.review.comparison import compare_models
from mutamorph.review.gallery import write_gallery
from mutamorph.subjects.splits import read_split
from mutamorph.subjects.subject import Subject
from mutamorph.tables import read_table
from tests import toys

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
        self.judged = folder / "sources.parquet"
        self.manifests = [folder / f"work/generate/{shard}.parquet" for shard in range(shards)]
        scores = [threshold and folder / f"work/validate/{s}.parquet" for s in range(shards)]
        for shard, manifest in enumerate(self.manifests):
            generate(self.followups, self.data.shard_rows(shard, shards), manifest)
            if threshold:
                measure(self.followups, _darkness, manifest, scores[shard], "score")
        self.shards = list(map(Shard, self.manifests, self.predict(self.config, "own"), scores))
        self.judge(threshold)
        gallery = folder / "work/gallery.parquet"
        write_gallery(self.followups, folder, folder / "failures.parquet", gallery, 0)
        self.plan = {
            "name": self.name,
            "kind": "subject",
            "sections": [["failures"]],
            "skipped": [],
        }

    def predict(self, config, name):
        subject = Subject(config.subject_spec(self.name))
        paths = [self.folder / "work" / name / manifest.name for manifest in self.manifests]
        for manifest, path in zip(self.manifests, paths, strict=True):
            predict(self.followups, subject.model, subject.classes, manifest, path)
        return paths

    def judge(self, threshold):
        tolerance = self.config.subjects[self.name].tolerance
        write_tables(self.folder, self.data, self.shards, self.relations, threshold, tolerance)

    def compare(self, subject, name="old"):
        home = self.folder / "baselines" / name
        predictions = self.predict(Config(subjects={self.name: subject}), name)
        compare_models(self.judged, self.data, self.shards, predictions, home)
        gallery = self.folder / "work/baselines" / name / "gallery.parquet"
        write_gallery(self.followups, self.folder, home / "new.parquet", gallery, 0)
        self.plan["sections"].append(["comparison", name])

    def table(self, name):
        return read_table(self.folder / f"{name}.parquet")

    def pairs(self, name):
        return set(self.table(name)[["source", "relation"]].itertuples(index=False, name=None))


def _darkness(stream):
    return ((ids, 255 - batch.float().mean((1, 2, 3))) for ids, batch in stream)
