"""Writes the labelling queue of a new batch of inputs, with the saved ranker."""

from pathlib import Path

from mutamorph.runner.job import job
from mutamorph.stages.rank.batches import read_batch
from mutamorph.stages.rank.features import measure_inputs
from mutamorph.stages.rank.ranking import queue_of
from mutamorph.stages.rank.result import load_ranker, write_sheet
from mutamorph.subjects.configured import ConfiguredSubject

with job(snakemake) as settings:
    subject = ConfiguredSubject(settings["subject"])
    ranker = load_ranker(Path(snakemake.input.ranker[0]).parent)
    table = measure_inputs(subject, read_batch(subject, settings["batch"]), ranker.reference).frame
    queue_of(table, ranker.scorer.score(table)).save(snakemake.output[0])
    write_sheet(Path(snakemake.output[0]))
