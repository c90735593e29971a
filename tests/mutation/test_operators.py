"""Each operator's fault is really present in the data, the model or the optimiser."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F
from torch.optim.optimizer import register_optimizer_step_pre_hook

from mutamorph.config.load import parse
from mutamorph.core.errors import MutamorphError
from mutamorph.core.tasks.table import TASKS
from mutamorph.models.layers import find_layers
from mutamorph.models.losses import loss_function
from mutamorph.models.recipe import LOSSES, TrainingConfig
from mutamorph.models.training import Examples, fit
from mutamorph.stages.mutation.applicable import (
    Setup,
    check_applies,
    most_configurations,
    search_space,
)
from mutamorph.stages.mutation.faults import mutate_examples, mutate_recipe
from mutamorph.stages.mutation.layers import inject
from mutamorph.stages.mutation.mutants import (
    ACTIVATIONS,
    INITIALISERS,
    OPERATORS,
    OPTIMIZERS,
    Mutant,
)
from mutamorph.stages.mutation.settings import MutationConfig

SIZES = [20, 40, 30, 10]
LABELS = torch.arange(4).repeat_interleave(torch.tensor(SIZES))
INPUTS = torch.randn(100, 50, generator=torch.Generator().manual_seed(0))
DATA = Examples(INPUTS.__getitem__, LABELS)


class Net(nn.Module):
    """One activation module is shared by two layers, and a third layer calls a function."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.a, self.b, self.c = nn.Linear(50, 80), nn.Linear(80, 8, bias=False), nn.Linear(8, 8)
        self.act, self.drop, self.out = nn.ReLU(inplace=True), nn.Dropout(0.5), nn.Linear(8, 4)

    def forward(self, x):
        x = self.act(self.b(self.act(self.a(x))))
        return self.out(self.drop(torch.tanh(self.c(x))))


def by_hand(net, a=F.relu, b=F.relu, c=torch.tanh, out=lambda x: x):
    x = b(F.linear(a(F.linear(INPUTS, net.a.weight, net.a.bias)), net.b.weight, net.b.bias))
    return out(F.linear(c(F.linear(x, net.c.weight, net.c.bias)), net.out.weight, net.out.bias))


def mutated(name):
    net = Net().eval()
    inject(net, Mutant.parse(name))
    return net


def rows_and_labels(name, seed=0, targets=LABELS):
    numbered = Examples(lambda rows: rows, targets)
    data = mutate_examples(numbered, Mutant.parse(name), seed)
    return data.inputs(np.arange(len(data))), data.targets


def observed(name, validation=None, **recipe):
    """What the optimiser is and sees at each step of a real training."""
    recipe = TrainingConfig(**{"epochs": 2, "batch_size": 50, "optimizer": "adamw"} | recipe)
    recipe, net, steps = mutate_recipe(recipe, Mutant.parse(name)), Net(), []
    net.drop.p = 0

    def watch(optimizer, *_):
        gradients = {name: weights.grad.clone() for name, weights in net.named_parameters()}
        steps.append({"kind": type(optimizer), **optimizer.param_groups[0], **gradients})

    with register_optimizer_step_pre_hook(watch):
        fit([net], [DATA], recipe, loss_function(TASKS["classification"], recipe), [0], validation)
    return steps


@given(st.integers(1, 99), st.integers(0, 9))
def test_tcl_trd_tud_and_tco_change_exactly_their_share(percent, seed):
    lost = [size * percent // 100 for size in SIZES]
    rows, labels = rows_and_labels(f"TCL-{percent}", seed)
    assert rows.tolist() == list(range(100))
    assert LABELS[labels != LABELS].tolist() == [1] * lost[1]

    for operator, thinned in {"TRD": [1, 1, 1, 1], "TUD": [1, 0, 0, 1]}.items():
        rows, labels = rows_and_labels(f"{operator}-{percent}", seed)
        assert len(set(rows)) == len(rows) and labels.equal(LABELS[rows])
        assert (SIZES - labels.bincount().numpy()).tolist() == np.multiply(lost, thinned).tolist()

    rows, labels = rows_and_labels(f"TCO-{percent}", seed)
    assert labels[:100].equal(LABELS) and len(set(rows[100:])) == lost[1]
    assert (LABELS[rows[100:]].tolist(), labels[100:].tolist()) == ([1] * lost[1], [2] * lost[1])


def test_data_faults_are_drawn_afresh_and_the_lowest_label_wins_a_tie():
    assert set(rows_and_labels("TRD-50", 0)[0]) != set(rows_and_labels("TRD-50", 1)[0])
    balanced = torch.arange(100) % 4
    wrong = rows_and_labels("TCL-100", targets=balanced)[1]
    assert (wrong != balanced).equal(balanced == 0) and set(wrong[::4].tolist()) == {1, 2, 3}


def test_a_regression_target_is_binned_into_classes():
    targets = torch.cat([torch.zeros(60), torch.linspace(0.2, 1, 40)])[:, None]
    wrong = rows_and_labels("TCL-50", targets=targets)[1]
    assert (wrong[:60] >= 0.2).sum() == 30 and wrong[60:].equal(targets[60:])
    assert (rows_and_labels("TUD-100", targets=targets)[1] == 0).all()


def test_tan_adds_fixed_noise_in_proportion_to_each_input():
    images = INPUTS.repeat(1, 40) * torch.arange(1, 101)[:, None]
    noisy = mutate_examples(Examples(images.__getitem__, LABELS), Mutant.parse("TAN-40"), 0)
    noise = noisy.inputs(np.arange(100)) - images
    ratios = noise.std(1) / images.std(1)
    assert ratios[ratios > 0].tolist() == pytest.approx([0.4] * 40, rel=0.1)
    assert (noisy.inputs(np.arange(100)[::-1].copy()).flip(0) - images).equal(noise)
    assert (noise[ratios > 0].corrcoef() - torch.eye(40)).abs().max() < 0.15


def test_hbs_hlr_and_hne_change_the_steps():
    assert len(observed("original")) == 4
    assert len(observed("HBS-10")) == 20
    assert len(observed("HNE-1")) == 2
    assert {step["lr"] for step in observed("HLR-0.0002")} == {0.0002}


def test_hdb_steps_once_an_epoch_on_the_gradient_of_all_inputs():
    steps, net = observed("HDB", batch_size=32), Net().eval()
    F.cross_entropy(net(INPUTS), LABELS).backward()
    assert len(steps) == 2
    torch.testing.assert_close(steps[0]["a.weight"], net.a.weight.grad)


@pytest.mark.parametrize("value", ACTIVATIONS)
def test_ach_and_aal_set_the_activation_of_one_layer(value):
    special = {"hard_sigmoid": F.hardsigmoid, "exponential": torch.exp, "linear": torch.clone}
    function = (special | {"softmax": nn.Softmax(1)}).get(value) or getattr(F, value)
    for operator, layer in [("ACH", "a"), ("ACH", "b"), ("ACH", "c"), ("AAL", "out")]:
        if value in OPERATORS[operator].values:
            net = mutated(f"{operator}-{layer}-{value}")
            assert net(INPUTS).equal(by_hand(net, **{layer: function}))


@pytest.mark.parametrize("layer", "abc")
def test_arm_removes_one_activation_also_in_a_stack(layer):
    net = mutated(f"ARM-{layer}")
    assert net(INPUTS).equal(by_hand(net, **{layer: torch.clone}))
    assert not net(INPUTS).equal(by_hand(net))
    nets = [mutated(f"ARM-{layer}") for _ in range(3)]
    for each in nets:
        each.drop.p = 0
    for some in (nets[:2], nets[2:]):
        recipe = TrainingConfig(epochs=1, optimizer="sgd", learning_rate=0.1)
        fit(some, [DATA] * len(some), recipe, F.cross_entropy, [0] * len(some))
    torch.testing.assert_close(nets[1].a.weight, nets[2].a.weight)


def test_a_failed_pass_leaves_other_networks_alone():
    with pytest.raises(RuntimeError):
        mutated("ARM-a")(INPUTS[:, :3])
    assert torch.overrides._get_current_function_mode() is None


@pytest.mark.parametrize(
    ("name", "penalties", "l1", "l2"),
    [
        ("RAW-a-l1", {}, 1, 0),
        ("RAW-a-l2", {}, 0, 1),
        ("RAW-a-l1_l2", {}, 1, 1),
        ("RCW-a", {"a": "l2"}, 1, 0),
        ("RRW-a", {"a": "l2"}, 0, 0),
    ],
)
def test_raw_rcw_and_rrw_change_the_gradient_by_the_penalty(name, penalties, l1, l2):
    plain, step, weight = (
        observed("original")[0],
        observed(name, penalties=penalties)[0],
        Net().a.weight,
    )
    expected = plain["a.weight"] + 0.01 * (l1 * weight.sign() + l2 * 2 * weight)
    torch.testing.assert_close(step["a.weight"], expected)
    assert step["b.weight"].equal(plain["b.weight"])


@pytest.mark.parametrize("rate", OPERATORS["RCD"].values)
def test_rcd_drops_its_share(rate):
    dropped = mutated(f"RCD-drop-{rate}").train().drop(INPUTS) == 0
    assert dropped.float().mean() == pytest.approx(rate, abs=0.03)


def test_rcp_and_vrm_change_when_training_stops():
    never_better = Examples(INPUTS.__getitem__, torch.full((100,), 3))
    recipe = {"validation": never_better, "patience": 3, "epochs": 8, "batch_size": 100}
    epochs = [len(observed(name, **recipe)) for name in ("original", "RCP-1", "VRM")]
    assert epochs == [4, 2, 8]


@pytest.mark.parametrize("value", INITIALISERS)
def test_wci_draws_from_the_named_distribution(value):
    net = mutated(f"WCI-a-{value}")
    weight, family = net.a.weight.detach(), value.partition("_")[0]
    variances = {"ones": 0, "zeros": 0, "lecun": 1 / 50, "glorot": 2 / 130, "he": 2 / 50}
    variances |= {"orthogonal": 1 / 80, "random_normal": 0.05**2, "random_uniform": 0.1**2 / 12}
    deviation = math.sqrt(variances.get(value, variances.get(family, 0.044**2)))
    assert weight.mean() == pytest.approx(float(value == "ones"), abs=0.01)
    assert weight.std() == pytest.approx(deviation, rel=0.04)
    if "_" in value:
        assert (weight.abs().max() < 1.8 * deviation) == value.endswith("uniform")
    if value == "orthogonal":
        torch.testing.assert_close(weight.T @ weight, torch.eye(50))
    assert net.b.weight.equal(Net().b.weight)


def test_wab_and_wrb_change_what_is_trained():
    gained, lost = mutated("WAB-b"), mutated("WRB-a")
    fit([gained], [DATA], TrainingConfig(epochs=1), F.cross_entropy, [0])
    assert gained.b.bias.abs().max() > 0
    assert "a.bias" not in lost.state_dict() and not lost.a(torch.zeros(50)).any()


@pytest.mark.parametrize("value", LOSSES)
def test_lch_descends_the_named_loss(value):
    net = Net().eval()
    loss_function(TASKS["classification"], TrainingConfig(loss=value))(
        net(INPUTS), LABELS
    ).backward()
    gradient = observed(f"LCH-{value}", batch_size=100)[0]["out.bias"]
    torch.testing.assert_close(gradient, net.out.bias.grad, rtol=1e-3, atol=1e-6)
    is_same = torch.allclose(gradient, observed("original", batch_size=100)[0]["out.bias"], 1e-3)
    assert is_same == (value in ("cross_entropy", "kl_divergence"))


@pytest.mark.parametrize("value", OPTIMIZERS)
def test_och_uses_the_optimiser_at_its_defaults(value):
    step = observed(f"OCH-{value}", weight_decay=0.1)[0]
    defaults = step["kind"](Net().parameters()).defaults | {"fused": step.get("fused")}
    assert step["kind"].__name__.lower() == value
    assert all(step.get(key) == default for key, default in defaults.items())


def test_ocg_changes_the_clip():
    names = dict(Net().named_parameters())
    by_norm, by_value = (
        torch.cat([observed("OCG-0.001", **{kind: 5})[0][name].flatten() for name in names])
        for kind in ("clip_norm", "clip_value")
    )
    assert (by_norm.norm(), by_value.abs().max()) == pytest.approx((0.001, 0.001), rel=1e-3)


def setup(task="classification", sizes=SIZES, **recipe):
    net = Net()
    layers = find_layers(net, lambda: net(INPUTS))
    return Setup(TASKS[task], TrainingConfig(**recipe), layers, np.array(sizes), "image")


def plan(known, **config):
    return search_space(parse(MutationConfig, config), "subject", known)


def test_all_24_operators_apply_to_a_recipe_that_has_everything():
    known = setup(penalties={"a": "l2"}, patience=3, clip_norm=1)
    single, full = (plan(known, operators="all", search=search) for search in ("single", "full"))
    assert list(single.searches) == list(full.searches) == list(OPERATORS)
    assert most_configurations(single, 3) == 24
    assert full.searches["ARM"].mutants == ["ARM-a", "ARM-b", "ARM-c"]
    assert single.searches["ARM"].mutants == ["ARM-c"]
    tried = {name for search in full.searches.values() for name in search.mutants}
    assert {"ACH-a-tanh", "WAB-b", "AAL-out-relu", "RRW-a", "OCG-0.01"} <= tried
    unchanged = {"ACH-a-relu", "ACH-c-tanh", "HBS-64", "OCH-adam", "LCH-cross_entropy", "RAW-a-l1"}
    assert not unchanged & tried
    for name in tried:
        check_applies(Mutant.parse(name), known)


def test_operators_that_do_not_apply_are_listed_with_the_reason():
    made = plan(setup("regression", [50, 50]), operators="all", search="full")
    assert set(made.skipped) == {"TUD", "RCW", "RRW", "RCP", "OCG", "VRM"}
    assert "one size" in made.skipped["TUD"]
    assert "LCH-hinge" not in made.searches["LCH"].mutants
    with pytest.raises(MutamorphError, match=r"layer 'out'\. Choose from a, b, c"):
        plan(setup(), operators=[{"name": "ARM", "layers": ["out"]}])
    with pytest.raises(MutamorphError, match="VRM does not apply"):
        check_applies(Mutant("VRM"), setup())
