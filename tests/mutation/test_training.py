from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from mutamorph.core.errors import MutamorphError
from mutamorph.core.tasks.table import TASKS
from mutamorph.models.losses import loss_function
from mutamorph.models.recipe import LOSSES, TrainingConfig
from mutamorph.models.training import OPTIMIZERS, Examples, fit


def examples(seed=0, count=33):
    generator = torch.Generator().manual_seed(seed)
    images = torch.randn(count, 1, 6, 6, generator=generator)
    return Examples(lambda rows: images[rows], torch.randint(3, (count,), generator=generator))


def network(seed=0, *middle):
    torch.manual_seed(seed)
    layers = nn.Conv2d(1, 2, 3, bias=False), *middle, nn.Tanh(), nn.Flatten(), nn.Linear(32, 3)
    return nn.Sequential(*layers)


def weights(net):
    return torch.cat([tensor.flatten().float() for tensor in net.state_dict().values()])


def test_the_loop_equals_a_plain_one():
    data, ours, plain = examples(), network(), network()
    recipe = TrainingConfig(
        epochs=4,
        batch_size=8,
        batches_per_step=99,
        optimizer="sgd",
        learning_rate=0.5,
        schedule="cosine",
        clip_norm=0.1,
        penalties={0: "l1_l2"},
    )
    assert fit([ours], [data], recipe, F.cross_entropy, [0]) == [False]
    optimizer = torch.optim.SGD(plain.parameters(), 0.5, momentum=0.9)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 4)
    for _ in range(4):
        optimizer.zero_grad()
        penalty = 0.01 * (plain[0].weight.abs().sum() + plain[0].weight.square().sum())
        (F.cross_entropy(plain(data.inputs(slice(None))), data.targets) + penalty).backward()
        nn.utils.clip_grad_norm_(plain.parameters(), 0.1)
        optimizer.step()
        schedule.step()
    torch.testing.assert_close(weights(ours), weights(plain))


@pytest.mark.parametrize(
    "changes",
    [
        *({"optimizer": name} for name in OPTIMIZERS),
        *({"loss": name, "optimizer": "sgd", "clip_norm": 0.2} for name in LOSSES),
        {"clip_value": 0.01, "penalties": {"0": "l2"}, "optimizer": "sgd"},
        {"patience": 2, "epochs": 12, "learning_rate": 0.02},
    ],
    ids=str,
)
def test_stacked_instances_learn_what_they_would_alone(changes):
    recipe = TrainingConfig(**{"epochs": 2, "batch_size": 16} | changes)
    loss, validation = loss_function(TASKS["classification"], recipe), examples(9)
    stacked = [network(seed, nn.BatchNorm2d(2)) for seed in range(3)]
    alone, data = deepcopy(stacked), [examples(seed) for seed in range(3)]
    fit(stacked, data, recipe, loss, range(3), validation)
    for seed in range(3):
        before = weights(alone[seed])
        fit([alone[seed]], [data[seed]], recipe, loss, [seed], validation)
        assert not torch.equal(before, weights(alone[seed]))
        torch.testing.assert_close(weights(stacked[seed]), weights(alone[seed]), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("rate", "equal"), [(0, True), (0.5, False)])
def test_stacked_instances_draw_their_own_dropout(rate, equal):
    twins = [network(0, nn.Dropout(rate)) for _ in range(2)]
    fit(twins, [examples()] * 2, TrainingConfig(epochs=1), F.cross_entropy, [0, 0])
    assert torch.allclose(*map(weights, twins)) == equal


def test_a_diverged_instance_spares_its_stack():
    nets = [network(0), network(1)]
    nn.init.constant_(nets[0][0].weight, torch.nan)
    recipe = TrainingConfig(epochs=2, clip_norm=1, patience=1)
    assert fit(nets, [examples()] * 2, recipe, F.cross_entropy, [0, 1], examples(1)) == [
        True,
        False,
    ]


def test_early_stopping_keeps_the_best_epoch():
    validation = examples(1)

    def validation_loss(**changes):
        net, recipe = network(), TrainingConfig(learning_rate=0.02, **changes)
        fit([net], [examples()], recipe, F.cross_entropy, [0], validation)
        return F.cross_entropy(net(validation.inputs(slice(None))), validation.targets).item()

    by_epoch = [validation_loss(epochs=epochs) for epochs in range(1, 9)]
    assert validation_loss(epochs=8, patience=8) == min(by_epoch) < by_epoch[-1]


def test_losses_match_independent_definitions():
    from sklearn import metrics

    scores, labels = torch.randn(9, 3, generator=torch.manual_seed(0)), torch.arange(9) % 3
    output, target = scores.softmax(1), F.one_hot(labels).float()
    expected = {
        "mae": F.l1_loss(output, target),
        "mse": F.mse_loss(output, target),
        "msle": metrics.mean_squared_log_error(target, output),
        "huber": F.huber_loss(output, target),
        "log_cosh": (output - target).cosh().log().mean(),
        "hinge": metrics.hinge_loss(2 * target.flatten() - 1, output.flatten()),
        "categorical_hinge": metrics.hinge_loss(labels, output),
        "binary_cross_entropy": F.binary_cross_entropy(output, target),
        "kl_divergence": F.cross_entropy(scores, labels),
        "poisson": F.poisson_nll_loss(output, target, log_input=False),
    }
    for name, value in expected.items():
        loss = loss_function(TASKS["classification"], TrainingConfig(loss=name))
        assert float(loss(scores, labels)) == pytest.approx(float(value), abs=1e-5), name
    with pytest.raises(MutamorphError, match="hinge needs classes"):
        loss_function(TASKS["regression"], TrainingConfig(loss="hinge"))
