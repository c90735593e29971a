from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.nn import functional

from mutamorph.models.layers import find_layers
from mutamorph.stages.rank.model_rules import MODEL_RULES, draw_mutants, mutant_scores, mutated


class Residual(nn.Module):
    """One ReLU module for every use, and sums in place, as in torchvision's ResNet."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 6, 3), nn.BatchNorm2d(6))
        self.main, self.side = nn.Conv2d(6, 6, 3, padding=1), nn.ConvTranspose2d(6, 6, 1)
        self.relu, self.unused, self.head = nn.ReLU(inplace=True), nn.Linear(2, 2), nn.Linear(6, 3)

    def forward(self, x):
        x = self.relu(self.stem(x))
        out = self.main(x)
        out += self.side(x)
        return self.head(self.relu(out).mean((2, 3)))


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.rnn, self.head = kind(8, 10, 2, batch_first=True, bidirectional=True), nn.Linear(20, 3)

    def forward(self, x):
        return self.head(self.rnn(x)[0][:, -1])


class Tied(nn.Module):
    """Reads a weight before its module runs."""

    def __init__(self):
        super().__init__()
        self.first, self.tied, self.head = nn.Linear(8, 8), nn.Linear(8, 8), nn.Linear(8, 3)

    def forward(self, x):
        return self.head(self.tied(self.first(functional.linear(x, self.tied.weight.T))))


def transformer():
    block = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    return nn.Sequential(nn.Linear(8, 8), block, nn.Flatten(), nn.Linear(40, 3))


def gpt2():
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(vocab_size=9, n_embd=8, n_layer=2, n_head=2, pad_token_id=0)
    return transformers.GPT2ForSequenceClassification(config)


NETWORKS = {
    "residual": (Residual, (4, 3, 6, 6), 4),
    "lstm": (lambda: Recurrent(nn.LSTM), (4, 5, 8), 5),
    "gru": (lambda: Recurrent(nn.GRU), (4, 5, 8), 5),
    "transformer": (transformer, (4, 5, 8), 6),
    "gpt2": (gpt2, None, 9),
    "tied": (Tied, (4, 8), 3),
    "linear": (lambda: nn.Linear(8, 3), (4, 8), 1),
}


def set_up(build, shape):
    torch.manual_seed(0)
    network = build().eval()
    inputs = torch.randn(shape) if shape else torch.randint(1, 9, (4, 5))

    def run():
        outputs = network(inputs)
        return getattr(outputs, "logits", outputs)

    return network, run, find_layers(network, run).weighted


@pytest.mark.parametrize(("build", "shape", "count"), NETWORKS.values(), ids=NETWORKS)
def test_mutants_of_hidden_layers_change_the_scores_and_leave_no_trace(build, shape, count):
    network, run, layers = set_up(build, shape)
    assert len(layers) == count
    before = deepcopy(network.state_dict())
    mutants = [mutant for rule in MODEL_RULES for mutant in draw_mutants(layers, rule, 10, seed=1)]
    assert count == 1 or all(layer is not layers[-1] for layer, _, _ in mutants)
    scores = mutant_scores(mutants, run)
    torch.testing.assert_close(mutant_scores(mutants[::-1], run), scores.flip(1))
    assert (scores != run()[:, None]).any((0, 2)).float().mean() > 0.7
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)


def test_weights_return_when_a_pass_fails():
    network, _, layers = set_up(lambda: nn.Linear(8, 3), (4, 8))
    before = network.weight.clone()
    with pytest.raises(KeyError), mutated(layers[0], "neuron_block", 0):
        raise KeyError
    assert torch.equal(network.weight, before)


@pytest.mark.parametrize("rule", MODEL_RULES)
def test_each_rule_changes_a_tenth_in_its_own_way(rule):
    network, _, (layer,) = set_up(lambda: nn.Linear(200, 25), (1, 200))
    weight, bias = network.weight.detach(), network.bias.detach()
    old, old_bias = weight.clone(), bias.clone()
    with mutated(layer, rule, 3):
        rows = (weight != old).any(1)
        if rule == "gaussian_fuzzing":
            noise = (weight - old)[weight != old]
            assert (len(noise), float(noise.std())) == pytest.approx((500, 0.1), abs=0.01)
            return
        factor = {"weight_shuffling": 1, "neuron_block": 0, "neuron_inverse": -1}[rule]
        assert rows.sum() == 3
        assert torch.equal(weight[rows].sort().values, (factor * old[rows]).sort().values)
        assert torch.equal(bias, torch.where(rows, factor * old_bias, old_bias))


@pytest.mark.parametrize(
    "after",
    [[nn.BatchNorm1d(10)], [nn.Sigmoid()], [nn.BatchNorm1d(10), nn.Sigmoid()], [nn.LayerNorm(10)]],
)
def test_a_blocked_neuron_is_silent_after_normalisation_and_sigmoid(after):
    network, run, (layer,) = set_up(lambda: nn.Sequential(nn.Linear(8, 10), *after), (5, 8))
    for tensor in network.state_dict().values():
        tensor += 1
    with mutated(layer, "neuron_block", 0):
        assert (run() == 0).all(0).sum() == 1


def test_a_recurrent_neuron_is_one_unit_in_all_gates():
    network, _, layers = set_up(lambda: Recurrent(nn.LSTM), (4, 5, 8))
    with mutated(layers[0], "neuron_block", 0):
        for weight in (network.rnn.weight_ih_l0, network.rnn.weight_hh_l0):
            rows = (weight == 0).all(1).nonzero()[:, 0]
            assert (rows - rows[0]).tolist() == [0, 10, 20, 30]
