"""Training, storing and measuring instances of real subjects, for each task and modality."""

import shutil
from copy import deepcopy

import numpy as np
import pytest
import torch

from mutamorph.config.plans import Plans
from mutamorph.config.root import Config
from mutamorph.core.errors import MutamorphError
from mutamorph.data.batches import device
from mutamorph.models.ensemble import Ensemble
from mutamorph.models.recipe import TrainingConfig
from mutamorph.stages.mutation.given import given_instances
from mutamorph.stages.mutation.instances import (
    ease_of,
    load_instances,
    measure_judges,
    save_instances,
    template,
)
from mutamorph.stages.mutation.mutants import Mutant
from mutamorph.stages.mutation.settings import KillingConfig, TrainedConfig
from mutamorph.stages.mutation.statistics import compare
from mutamorph.stages.mutation.trainer import Trainer

RECIPE = TrainingConfig(epochs=8, batch_size=32, learning_rate=0.01)
ORIGINAL = Mutant("original")


def bars(folder, task="classification"):
    """A bright column, whose place is the label."""
    random = np.random.default_rng(0)
    for split in ("train", "test"):
        places = random.integers(4, size=96)
        images = random.integers(60, size=(96, 8, 8), dtype=np.uint8)
        images[np.arange(96), :, 2 * places] = 255
        labels = {"regression": places / 3, "multilabel": np.c_[places < 2, places % 2 == 0]}
        np.savez(folder / f"{split}.npz", images=images, labels=labels.get(task, places))
    data = {"format": "numpy", "train": f"{folder}/train.npz", "test": f"{folder}/test.npz"}
    return {"task": task, "data": data, "model": {"source": "builtin:small_cnn"}}


def weights(model):
    return torch.cat([tensor.flatten() for tensor in model.network.parameters()])


@pytest.mark.parametrize("task", ["classification", "multilabel", "regression"])
def test_a_harsh_fault_is_killed_and_errors_match_a_plain_loop(tmp_path, task):
    subject = template(bars(tmp_path, task))
    trainer, test = Trainer(subject, RECIPE), subject.dataset("test")
    original, mutant = (
        trainer.instances(m, "judges", 4) for m in (ORIGINAL, Mutant.parse("TCL-100"))
    )
    errors = [measure_judges(subject, judges)["test"] for judges in (original, mutant)]
    assert compare(*(own.sum(1) for own in errors), KillingConfig()).killed

    pixels, labels = torch.from_numpy(test.items), torch.from_numpy(test.labels)
    with torch.no_grad():
        outputs = torch.stack([model.network(pixels.to(device()) / 255) for model in mutant]).cpu()
    plain = {
        "classification": lambda: outputs.argmax(-1) != labels,
        "multilabel": lambda: ((outputs > 0) != labels).any(-1),
        "regression": lambda: (outputs - labels).abs()[..., 0],
    }[task]()
    for ours in (errors[1], Ensemble(mutant).errors_on(pixels, labels)):
        np.testing.assert_allclose(ours, plain, atol=1e-5)
    assert ease_of(original, test).mean() > ease_of(mutant, test).mean()


def test_instances_are_reproducible_and_all_different(tmp_path):
    trainer = Trainer(template(bars(tmp_path)), RECIPE.model_copy(update={"epochs": 1}))
    models = [
        model
        for name in ("original", "control")
        for role in ("guides", "judges")
        for model in trainer.instances(Mutant(name), role, 2)
    ]
    assert len(torch.stack([weights(model) for model in models]).unique(dim=0)) == 8
    assert weights(trainer.instances(ORIGINAL, "guides", 1)[0]).equal(weights(models[0]))


@pytest.mark.parametrize("name", ["ACH-conv2-softmax", "AAL-output-tanh", "WRB-dense", "TAN-50"])
def test_stacked_and_stored_instances_keep_their_fault(tmp_path, caplog, name):
    subject, mutant = template(bars(tmp_path)), Mutant.parse(name)
    recipe = RECIPE.model_copy(update={"epochs": 1, "together": 2})
    trained = Trainer(subject, recipe).instances(mutant, "judges", 3)
    assert "stack failed" not in caplog.text
    save_instances(tmp_path / "judges.safetensors", mutant, trained)
    loaded = load_instances(subject, tmp_path / "judges.safetensors")
    for before, after in zip(trained, loaded, strict=True):
        assert before.score_all(subject.dataset("test")).equal(
            after.score_all(subject.dataset("test"))
        )


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_diverged_mutant_is_a_result(tmp_path, task):
    subject = template(bars(tmp_path, task))
    trainer = Trainer(subject, RECIPE.model_copy(update={"optimizer": "sgd"}))
    original, mutant = (
        measure_judges(subject, trainer.instances(m, "judges", 3))
        for m in (ORIGINAL, Mutant("HLR", value=1e30))
    )
    assert mutant["diverged"].all() and not original["diverged"].any()
    assert compare(
        original["test"].sum(1, float), mutant["test"].sum(1, float), KillingConfig()
    ).killed
    with pytest.raises(MutamorphError, match="diverged without any fault"):
        Trainer(subject, TrainingConfig(optimizer="sgd", learning_rate=1e30)).instances(
            ORIGINAL, "judges", 1
        )


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_a_network_that_cannot_be_stacked_trains_one_at_a_time(tmp_path, caplog):
    rows = [f"{'good ' * (1 + i % 3) if i % 2 else 'bad'} film,{i % 2}" for i in range(40)]
    (tmp_path / "texts.csv").write_text("\n".join(["text,label", *rows]))
    data = {"format": "text", "train": f"{tmp_path}/texts.csv", "test": f"{tmp_path}/texts.csv"}
    subject = template({"data": data, "model": {"source": "builtin:text_lstm"}})
    stacked, alone = (
        Trainer(subject, TrainingConfig(epochs=1, together=n)).instances(
            Mutant("WRB", "output"), "judges", 2
        )
        for n in (2, 1)
    )
    assert "stack failed" in caplog.text
    assert weights(stacked[1]).equal(weights(alone[1]))


def test_the_users_own_instances_are_loaded(tmp_path):
    spec, mutant = bars(tmp_path), Mutant.parse("ARM-conv2")
    models = Trainer(template(spec), RECIPE).instances(mutant, "judges", 5)
    (tmp_path / "runs").mkdir()
    for number, model in enumerate(models):
        torch.save(
            {"state_dict": deepcopy(model.network).cpu().state_dict()},
            tmp_path / "runs" / f"{number}.pt",
        )
    spec["data"].pop("train")
    spec["model"]["weights"] = f"{tmp_path}/runs/0.pt"
    subject = template(spec)
    trained = TrainedConfig(original=str(tmp_path), mutants={mutant.name: f"{tmp_path}/runs"})
    given = given_instances(subject, trained, mutant.name, "judges", 5)
    test = subject.dataset("test")
    for theirs, ours in zip(models[2:], given, strict=True):
        assert theirs.score_all(test).equal(ours.score_all(test))


def test_training_depends_on_the_test_set_only_if_they_share_their_data(tmp_path):
    subject = bars(tmp_path)

    def spec(**data):
        changed = subject | {"data": subject["data"] | data}
        plans = Plans(Config.model_validate({"subjects": {"s": changed}}), 1, None)
        return plans.mutation.train_settings("s", "original", "judges")["subject"]

    other = shutil.copy(subject["data"]["test"], tmp_path / "other.npz")
    assert spec() == spec(test=str(other), limit=5, validation=subject["data"]["test"])
    assert len(template(spec()).dataset("train")) == 96
    assert len(template(spec(test=subject["data"]["train"])).dataset("train")) == 72
