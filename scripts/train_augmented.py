"""Trains the model again, or fine-tunes the user's, plain or with follow-ups of its inputs."""

from mutamorph.models.networks.weights import read_metadata, save_weights
from mutamorph.models.recipe import TrainingConfig
from mutamorph.relations.settings import RelationsConfig
from mutamorph.runner.job import job
from mutamorph.stages.study.augmentation import train_augmented
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.supervised import save_model

with job(snakemake) as settings:
    subject, path = ConfiguredSubject(settings["subject"]), snakemake.output[0]
    model = train_augmented(
        subject,
        RelationsConfig(**settings["relations"]),
        TrainingConfig(**settings["training"]),
        snakemake.wildcards.method,
        start=None if settings["is_new"] else subject.model,
    )
    if settings["is_new"]:
        save_model(subject, model, path)
    else:
        # The outputs are still those of the user's model, whatever classes the data has.
        origin = subject.spec.model.weights
        save_weights(path, model.network.state_dict(), **read_metadata(origin) if origin else {})
