"""Writes the labelling queue of a new batch of inputs, with the saved ranker."""

from pathlib import Path

from mutamorph.prioritize.scoring import read_batch, write_batch_queue
from mutamorph.runner.job import job
from mutamorph.subjects.subject import Subject

with job(snakemake) as settings:
    subject = Subject(settings["subject"])
    folder = Path(snakemake.input.ranker[0]).parent
    write_batch_queue(subject, read_batch(subject, settings["batch"]), folder, snakemake.output[0])
