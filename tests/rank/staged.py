"""The stage's jobs, one after another in this process."""

from pathlib import Path

import pandas as pd

from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.rank.basis import read_basis, write_basis
from mutamorph.stages.rank.features import Sample, write_features
from mutamorph.stages.rank.ranking import Features, train_ranker, write_ranking
from mutamorph.stages.rank.roles import learning_split
from mutamorph.stages.rank.settings import RankingConfig
from mutamorph.tables import read_notes, read_table

FEW_MUTANTS = {"setting": "light", "model_mutants": 3, "input_mutants": 3}


class Staged:
    def __init__(self, subject, folder, shards=1, relations=None, mutants=(), **ranking):
        self.subject, self.folder = subject, Path(folder)
        self.config = RankingConfig(**{"prima": FEW_MUTANTS, "ranker": {"trees": 30}, **ranking})
        data = subject.spec.data
        write_basis(subject, self.config.measuring, list(mutants), self.folder / "ranker/basis")
        self.basis = read_basis(self.folder / "ranker/basis")
        relations = RelationsConfig(**relations or {}).for_modality(data.modality)
        sample, features = Sample(relations, self.config.followups), {}
        for split in {"test", learning_split(data.splits)}:
            paths = [self.folder / f"{split}-{shard}.parquet" for shard in range(shards)]
            for shard, path in enumerate(paths):
                write_features(subject, split, self.basis, sample, (shard, shards), path)
            features[split] = Features.read(paths)
        self.learning, self.test = features[learning_split(data.splits)], features["test"]
        self.ranker = train_ranker(self.learning, self.config.ranker, 0)
        self.ranker.save(self.folder / "ranker/ranker.json")
        self.rank()

    def rank(self, threshold=None):
        write_ranking(
            self.folder, self.learning, self.test, self.ranker, self.config.ranker, threshold, 0
        )
        self.ranking = read_table(self.folder / "ranking.parquet")
        self.notes = read_notes(self.folder / "ranking.parquet")
        self.quality = read_table(self.folder / "ranking_quality.parquet")
        self.areas = self.quality.set_index(["pool", "method"])["rauc_all"]
        self.queue = pd.read_csv(self.folder / "labelling_queue.csv", keep_default_na=False)
