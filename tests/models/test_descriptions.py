"""Checkpoints, input types and outputs as people have them, and models that cannot be tested."""

import zipfile
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch import nn
from torchvision.ops import StochasticDepth

import mutamorph
from mutamorph.api.subject import GivenSubject
from mutamorph.core.errors import MutamorphError
from mutamorph.core.usercode import InMemory
from mutamorph.data import batches
from mutamorph.models import kernels
from mutamorph.models.networks import exported
from mutamorph.models.preprocess import preprocess
from mutamorph.models.settings import PreprocessConfig
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.settings import SubjectsConfig
from tests import toys

IMAGES = toys.pictures(6)
FLOATS = torch.tensor(IMAGES) / 255
FACTORY = f"{toys.__file__}:build"
PLAIN, EMA = (toys.build(seed=seed).eval() for seed in (1, 2))


def scores(source, labels=None, **model):
    subject = GivenSubject({"source": source, **model}, {"test": (IMAGES, labels)})
    with subject.borrowed():
        return subject.model.score_all(subject.inputs("test"))


def assert_close(found, wanted, atol=1e-4):
    torch.testing.assert_close(found, wanted.detach().float(), atol=atol, rtol=1e-4)


def under(prefix, network=PLAIN):
    return {prefix + key: value for key, value in network.state_dict().items()}


@pytest.mark.parametrize(
    ("saved", "plain", "averaged"),
    [
        ({"model": under(""), "model_ema": under("module.", EMA)}, "model", "model_ema"),
        ({"model": under(""), "ema": {"module": under("", EMA), "updates": 3}}, "model", "ema"),
        ({"state_dict": under("net.") | under("ema.module.", EMA)}, "net", "ema.module"),
        (under("") | under("ema.", EMA), ".", "ema"),
    ],
)
def test_plain_or_averaged_weights_are_the_users_choice(saved, plain, averaged, tmp_path):
    torch.save(saved, path := tmp_path / "w.pt")
    with pytest.raises(MutamorphError, match=rf"model\.weights_key.*'{plain}'"):
        scores(FACTORY, weights=path)
    assert_close(scores(FACTORY, weights=path, weights_key=plain), PLAIN(FLOATS))
    assert_close(scores(FACTORY, weights=path, weights_key=averaged), EMA(FLOATS))
    with pytest.raises(MutamorphError, match="no named weights under 'teacher'"):
        scores(FACTORY, weights=path, weights_key="teacher")


@pytest.mark.parametrize(
    "saved",
    [
        {"state_dict": under("backbone.") | {"criterion.weight": torch.ones(3)}},
        {"state_dict": under("") | {"loss_fn.pos_weight": torch.ones(3)}},
        under("module.") | {"n_averaged": torch.tensor(4)},
        {"weights": under("model._orig_mod."), "best": torch.tensor(0.9)},
        {"net": under(""), "optimizer": {"state": {0: {"exp_avg": torch.ones(2)}}}},
        {"model": under(""), "history": np.arange(3), "best": np.int32(1), "ok": np.True_},
    ],
)
def test_what_a_training_script_saves_beside_the_network_is_left_out(saved, tmp_path):
    torch.save(saved, tmp_path / "w.pt")
    assert_close(scores(FACTORY, weights=tmp_path / "w.pt"), PLAIN(FLOATS))


@pytest.mark.parametrize("part", [{"head.weight": torch.ones(2, 3)}, {"mean": torch.ones(3)}])
def test_a_wrappers_own_layers_are_not_dropped_in_silence(part, tmp_path):
    torch.save(under("body.") | part, tmp_path / "w.pt")
    with pytest.raises(MutamorphError, match=r"more than the network.*weights_key: body"):
        scores(FACTORY, weights=tmp_path / "w.pt")


def test_a_checkpoint_from_numpy_1(tmp_path):
    torch.save({"model": under(""), "best": np.float64(0.9)}, tmp_path / "new.pt")
    with (
        zipfile.ZipFile(tmp_path / "new.pt") as new,
        zipfile.ZipFile(tmp_path / "w.pt", "w") as old,
    ):
        for name in new.namelist():
            old.writestr(name, new.read(name).replace(b"numpy._core", b"numpy.core"))
    assert_close(scores(FACTORY, weights=tmp_path / "w.pt"), PLAIN(FLOATS))


class Packed(nn.Module):
    def __init__(self, pack):
        super().__init__()
        self.body, self.head, self.pack = nn.Linear(1200, 32), nn.Linear(32, 3), pack

    def forward(self, inputs):
        hidden = self.body(inputs.flatten(1))
        return self.pack(hidden, self.head(hidden))

    def wanted(self):
        return self.head(self.body(FLOATS.flatten(1)))


@pytest.mark.parametrize(
    ("pack", "given"),
    [
        (lambda hidden, z: (hidden, z), {}),
        (lambda hidden, z: [z, hidden], {}),
        (lambda hidden, z: (z.argmax(1), z), {}),
        (lambda hidden, z: (z, z.softmax(1)), {}),
        (lambda hidden, z: {"features": hidden + 1, "scores": z}, {}),
        (lambda hidden, z: (hidden + 1, z), {"labels": [0, 1, 2] * 2}),
        (lambda hidden, z: (z, -z), {}),
        (lambda hidden, z: {"aux": -z, "out": z}, {}),
        (lambda hidden, z: {"raw": z, "soft": z.softmax(1)}, {}),
        (lambda hidden, z: (-z, z), {"output": 1}),
        (lambda hidden, z: {"a": -z, "b": z}, {"output": "b"}),
        (lambda hidden, z: {"a": -z, "b": z}, {"output": 1}),
    ],
)
def test_the_scores_are_found_among_several_outputs(pack, given):
    network = Packed(pack)
    assert_close(scores(network, **given), network.wanted())


@pytest.mark.parametrize(
    ("given", "message"),
    [({}, r"0 \(32 values\), 1 \(3 values\). Set model.output"), ({"output": 2}, "no output 2")],
)
def test_an_unclear_output_is_asked_for(given, message):
    with pytest.raises(MutamorphError, match=message):
        scores(Packed(lambda hidden, z: (hidden + 1, z)), **given)


@pytest.mark.parametrize(
    ("pack", "message"),
    [
        (lambda hidden, z: {"colour": -z, "shape": z}, "'colour' .* 'shape' .* Set model.output"),
        (lambda hidden, z: {"mean": z[:, 0], "spread": -z[:, 0]}, "Set model.output"),
        (lambda hidden, z: z.topk(3), "its top scores and their classes"),
    ],
)
def test_two_heads_and_sorted_scores_are_refused(pack, message):
    with pytest.raises(MutamorphError, match=message):
        scores(Packed(pack))


def test_a_model_may_normalise_its_input_in_place():
    network = Packed(lambda hidden, z: z)
    wanted = network(FLOATS * 4 - 2)
    assert_close(scores(lambda inputs: network(inputs.mul_(4).sub_(2))), wanted)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_a_model_gets_its_own_type(dtype, tmp_path):
    network = Packed(lambda hidden, z: (hidden, z)).to(dtype)
    wanted = network(FLOATS.to(dtype))[1]
    assert_close(scores(network), wanted, 0.01)
    torch.export.save(torch.export.export(network, (FLOATS[:4].to(dtype),)), tmp_path / "m.pt2")
    assert_close(scores(tmp_path / "m.pt2", output=1), wanted, 0.01)


def save_onnx(path, nodes, takes, gives):
    onnx = pytest.importorskip("onnx")
    graph = onnx.helper.make_graph(nodes, "g", [takes], gives)
    sets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("ai.onnx.ml", 1)]
    onnx.save(onnx.helper.make_model(graph, ir_version=9, opset_imports=sets), path)
    return path


@pytest.mark.parametrize(("kind", "white"), [("DOUBLE", 1), ("FLOAT16", 1), ("UINT8", 255)])
def test_onnx_inputs_of_other_types(kind, white, tmp_path):
    from onnx import TensorProto, helper

    nodes = [
        helper.make_node("Cast", ["x"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["floats"], ["y"], axes=[1, 2], keepdims=0),
    ]
    takes = helper.make_tensor_value_info("x", getattr(TensorProto, kind), [None, 20, 20, 3])
    gives = helper.make_tensor_value_info("y", TensorProto.FLOAT, [None, 3])
    path = save_onnx(tmp_path / "m.onnx", nodes, takes, [gives])
    assert_close(scores(path, outputs="logits"), FLOATS.mean((2, 3)) * white, 1e-3)


def test_an_onnx_label_before_a_map_of_probabilities(tmp_path):
    from onnx import TensorProto, helper
    from onnxruntime import InferenceSession

    named = {"domain": "ai.onnx.ml", "classlabels_strings": ["yes", "no", "maybe"]}
    linear = {"coefficients": [1.0, 0, 0, 1, -1, -1], "intercepts": [0.0] * 3}
    nodes = [
        helper.make_node("LinearClassifier", ["x"], ["label", "p"], **named, **linear),
        helper.make_node("ZipMap", ["p"], ["maps"], **named),
    ]
    takes = helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, 2])
    gives = [helper.make_empty_tensor_value_info(name) for name in ("label", "maps")]
    path = str(save_onnx(tmp_path / "m.onnx", nodes, takes, gives))
    rows = np.random.default_rng(0).normal(size=(20, 2)).astype(np.float32)
    np.savetxt(tmp_path / "t.csv", rows, delimiter=",", header="a,b", comments="")
    data = {"format": "tabular", "test": str(tmp_path / "t.csv")}
    subject = ConfiguredSubject({"data": data, "model": {"source": path}})
    found = np.array(subject.classes)[subject.model.predict(subject.inputs("test"))]
    assert found.tolist() == InferenceSession(path).run(None, {"x": rows})[0].tolist()


def test_stochastic_depth_in_an_export_is_refused(tmp_path):
    network = nn.Sequential(StochasticDepth(0.01, "row"), toys.build())
    torch.export.save(torch.export.export(network, (FLOATS,)), tmp_path / "m.pt2")
    with pytest.raises(MutamorphError, match=r"at random.*model\.eval\(\)"):
        scores(tmp_path / "m.pt2")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: PLAIN(nn.functional.dropout(x)), "two answers"),
        (lambda x: PLAIN(StochasticDepth(0.1, "row")(x)), "two answers"),
        (lambda x: np.random.default_rng().random((len(x), 3)), "two answers"),
        (lambda x: nn.BatchNorm2d(3)(x)[:, :, 0, 0], "others in its batch"),
        (lambda x: x.reshape(len(x), 7), r"set preprocess\.resize"),
        (lambda x: {}["key"], r"KeyError: 'key' \(test_descriptions.py, line \d+\)\.$"),
        (lambda x, mask: x, "one batch and nothing else"),
    ],
)
def test_each_fault_of_a_model_is_named(function, message):
    with pytest.raises(MutamorphError, match=message):
        scores(function)


def test_one_output_without_labels_needs_its_task(tmp_path):
    network, quick = toys.build(outputs=1), {"relations": ["blur"], "validity": "none"}
    with pytest.raises(MutamorphError, match="Set `task` to regression or to classification"):
        mutamorph.scan(network, IMAGES, **quick)
    for settled in ({"task": "classification"}, {"labels": [0, 1] * 3}, {"classes": ["a", "b"]}):
        assert len(mutamorph.scan(network, IMAGES, **quick, **settled).notes["classes"]) == 2

    def configured(**task):
        data = {"format": "numpy", "test": str(tmp_path / "x.npy")}
        subject = {"data": data, "model": {"source": FACTORY, "arguments": {"outputs": 1}}, **task}
        return ConfiguredSubject(SubjectsConfig(subjects={"s": subject}).subject_spec("s")).model

    np.save(tmp_path / "x.npy", IMAGES)
    assert configured(task="classification").width == 2
    with pytest.raises(MutamorphError, match="Set `task`"):
        configured()


@pytest.mark.parametrize(
    ("said", "is_misplaced"),
    [
        ("Expected all tensors to be on the same device", True),
        ("(torch.cuda.FloatTensor) and weight type (torch.FloatTensor) should be the same", True),
        (
            "(torch.cuda.FloatTensor) and weight type (torch.cuda.HalfTensor) should be the same",
            False,
        ),
    ],
)
def test_only_a_tensor_left_on_the_cpu_gets_the_hint_for_gpus(said, is_misplaced, monkeypatch):
    model = GivenSubject(toys.build(), {"test": (IMAGES, None)}).model
    monkeypatch.setattr("mutamorph.models.model.device", lambda: torch.device("cuda"))
    assert ("as buffers" in str(model._explained(RuntimeError(said), (1,)))) == is_misplaced


def test_a_gpu_batch_fits_cudas_grid(monkeypatch):
    monkeypatch.setattr(batches, "device", lambda: torch.device("cuda"))
    assert 3 * batches.rows_per_batch(torch.zeros(1, 3, 2, 2)) <= 65_535


def test_a_function_gets_its_tensors_on_the_cpu():
    class OnCard(torch.Tensor):
        def cpu(self):
            return self.as_subclass(torch.Tensor)

    seen = Mock(return_value=np.zeros((6, 3)))
    GivenSubject(seen, {"test": (IMAGES, None)}).load().network(FLOATS.as_subclass(OnCard))
    assert type(seen.call_args.args[0]) is torch.Tensor


def test_a_preprocessing_function_gets_no_tensor_from_the_card():
    config = PreprocessConfig(function=InMemory.of(Mock(return_value=torch.ones(3))), channels=3)
    on_card = Mock(requires_grad=False, device="meta")
    on_card.expand.return_value = on_card
    on_card.is_floating_point.return_value = False
    on_card.to.return_value = torch.tensor(IMAGES)
    assert preprocess(on_card, config).is_meta
    assert on_card.to.call_args.args[0] == "cpu"


@pytest.mark.parametrize("kind", ["cpu", "cuda"])
def test_reduced_precision_is_off_while_a_model_runs(kind, monkeypatch):
    def switches():
        cudnn = torch.backends.cudnn.conv.fp32_precision == "tf32" and kind == "cuda"
        return torch.get_float32_matmul_precision(), cudnn

    def network(inputs):
        seen.add(switches())
        return PLAIN(inputs)

    seen = set()
    monkeypatch.setattr(kernels, "device", lambda: torch.device(kind))
    torch.set_float32_matmul_precision("medium")
    try:
        before = switches()
        scores(network)
        assert (seen, switches()) == ({("highest", False)}, before)
    finally:
        torch.set_float32_matmul_precision("highest")


def test_onnx_runtime_is_told_to_leave_tf32_off(monkeypatch):
    runtime = Mock(get_available_providers=lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(exported, "extra", lambda *_: runtime)
    monkeypatch.setattr(exported, "device", lambda: torch.device("cuda"))
    exported._session("m.onnx")
    providers = runtime.InferenceSession.call_args.kwargs["providers"]
    assert providers[0] == ("CUDAExecutionProvider", {"use_tf32": 0})
