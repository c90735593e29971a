"""Compares the augmented models with their baselines on seeded samples of follow-ups."""

from copy import deepcopy
from pathlib import Path

from mutamorph.models.networks.weights import load_weights, read_weights
from mutamorph.relations.settings import RelationsConfig
from mutamorph.runner.job import job
from mutamorph.stages.failures import result as failures
from mutamorph.stages.study.comparison import compare
from mutamorph.stages.study.repair import Repair
from mutamorph.stages.study.result import save_tables
from mutamorph.stages.study.settings import AugmentationConfig
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.validity.validity import Validity

with job(snakemake) as settings:
    subject, files = ConfiguredSubject(settings["subject"]), snakemake.input
    config = AugmentationConfig(**settings["augmentation"])
    models = {} if settings["is_new"] else {"original": subject.model}
    for name in ("plain", *settings["methods"]):
        models[name] = subject.model.with_network(deepcopy(subject.model.network))
        load_weights(models[name].network, read_weights(files[name]), files[name])
    repair = None
    if files.judged:
        found = failures.load(Path(files.judged[0]).parent)
        repair = Repair.choose(found, config.ladders, subject.seed)
    tables = compare(
        subject,
        models,
        RelationsConfig(**settings["relations"]),
        Validity.load(files, settings["false_alarm"]),
        config,
        settings["tolerance"],
        settings["bucket"],
        repair,
    )
    save_tables(tables, Path(snakemake.output[0]).parent)
