"""Writes the labelling queue of a new batch of inputs, with the saved ranker."""

import logging
from pathlib import Path

from mutamorph.runner.job import job
from mutamorph.stages.rank.batches import read_batch
from mutamorph.stages.rank.ranker import Ranker, rank_batch
from mutamorph.stages.rank.result import write_sheet
from mutamorph.subjects.configured import ConfiguredSubject

with job(snakemake) as settings:
    subject = ConfiguredSubject(settings["subject"])
    ranker = Ranker.load(Path(snakemake.input.ranker[0]).parent)
    batch = read_batch(subject, settings["batch"])
    result = rank_batch(subject, batch, ranker, settings["sheets"]).result
    for finding in result.typed_findings:
        logging.getLogger("mutamorph").warning("%s: %s", snakemake.wildcards.batch, finding)
    result.queue.save(snakemake.output[0])
    write_sheet(Path(snakemake.output[0]))
