"""Trains the model again, or fine-tunes the user's, plain or with follow-ups of its inputs."""

from pathlib import Path

from mutamorph.models.networks.weights import read_metadata, save_weights
from mutamorph.models.recipe import TrainingConfig
from mutamorph.relations.settings import RelationsConfig
from mutamorph.runner.job import job
from mutamorph.stages.failures import result as failures
from mutamorph.stages.study.augmentation import train_augmented
from mutamorph.stages.study.repair import Repair
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.supervised import save_model

with job(snakemake) as settings:
    subject, path = ConfiguredSubject(settings["subject"]), snakemake.output[0]
    relations, weak = RelationsConfig(**settings["relations"]), None
    if judged := snakemake.input.judged:
        found = failures.load(Path(judged[0]).parent)
        repair = Repair.choose(found, settings["ladders"], subject.seed)
        relations, weak = repair.trained, repair.weak
    model = train_augmented(
        subject,
        relations,
        TrainingConfig(**settings["training"]),
        snakemake.wildcards.method,
        start=None if settings["is_new"] else subject.model,
        weak=weak,
    )
    if settings["is_new"]:
        save_model(subject, model, path)
    else:
        # The outputs are still those of the user's model, whatever classes the data has.
        origin = subject.spec.model.weights
        save_weights(path, model.network.state_dict(), **read_metadata(origin) if origin else {})
