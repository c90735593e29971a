"""A subject ranked with few mutants, and what was stored of it."""

from functools import cached_property

import pandas as pd

from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.rank.features import Sample, measure_split
from mutamorph.stages.rank.ranker import rank_subject
from mutamorph.stages.rank.ranking import Features
from mutamorph.stages.rank.reference import build_reference
from mutamorph.stages.rank.result import load
from mutamorph.stages.rank.settings import RankingConfig

QUICK = {
    "prima": {"setting": "light", "model_mutants": 3, "input_mutants": 3},
    "ranker": {"trees": 30},
}


class Stored:
    def __init__(self, subject, folder, relations=None, mutants=(), **ranking):
        self.subject, self.folder, self.config = subject, folder, RankingConfig(**QUICK | ranking)
        relations = RelationsConfig(**relations or {}).for_modality(subject.modality)
        self.sample = Sample(relations, self.config.followups)
        reference = build_reference(subject, self.config.measuring, list(mutants))
        result, self.ranker, self.test = rank_subject(
            subject, reference, self.config.ranker, self.sample
        )
        result.save(folder)
        result, self.scorer = load(folder), self.ranker.scorer
        self.ranking, self.notes = result.ranking.frame, result.ranking.notes
        self.quality = result.quality.frame
        self.areas = self.quality.set_index(["pool", "method"])["rauc_all"]
        self.queue = pd.read_csv(folder / "labelling_queue.csv", keep_default_na=False)

    @cached_property
    def learning(self):
        reference = self.ranker.reference
        return Features.of([measure_split(self.subject, "validation", reference, self.sample)])
