"""Writes the labelling queue of a new batch of inputs, with the saved ranker."""

from pathlib import Path

from mutamorph.runner.job import job
from mutamorph.stages.rank.scoring import read_batch, write_batch_queue
from mutamorph.subjects.configured import ConfiguredSubject

with job(snakemake) as settings:
    subject = ConfiguredSubject(settings["subject"])
    folder = Path(snakemake.input.ranker[0]).parent
    write_batch_queue(subject, read_batch(subject, settings["batch"]), folder, snakemake.output[0])
