"""What no setting names can still outdate a result."""

import os
import shutil
from unittest.mock import patch

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import mutamorph
from tests import toys
from tests.workflow import Project

FILES = {
    # safetensors reads in Rust, so Python never sees the file being opened.
    "net.py": """
from safetensors.torch import load_file
from layers import build as layers
import vendor

def build():
    network = layers()
    network.load_state_dict(load_file("hidden" + ".safetensors"))
    network.register_forward_hook(lambda _layer, _inputs, scores: vendor.finish(scores))
    return network
""",
    "mine.py": """
from pathlib import Path
import optics

def dim(images):
    return images // int(Path("divisor").read_text())
""",
    "divisor": "2",
    "site-packages/vendor.py": "def finish(scores):\n    return scores\n",
    "site-packages/optics.py": "",
    "site-packages/optics-1.0.dist-info/RECORD": "optics.py,,\n",
}
DATA = {"format": "numpy", "test": "images.npy"}
CONFIG = {
    "subjects": {"toy": {"data": DATA, "model": {"source": "net.py:build"}}},
    "relations": {"use": ["shear", {"name": "dim", "function": "mine.py:dim"}], "strength": 2},
    "validity": {"method": "none"},
}
TARGET = "results/toy/failures.parquet"
MODEL, ALL = {"predict", "judge"}, {"generate", "predict", "judge"}
IMAGES = toys.pictures(24)


class Vendored(Project):
    def run(self, *arguments, threads=1, **options):
        path = f"{os.environ.get('PYTHONPATH', '')}:{self.folder / 'site-packages'}"
        added = {
            "PYTHONPATH": path,
            "PYTHONDONTWRITEBYTECODE": "1",
            "OMP_NUM_THREADS": f"{threads}",
        }
        if threads > 1:
            return super().run(*arguments, env=os.environ | added, **options)
        with patch.dict(os.environ, added):
            return super().run(*arguments, **options)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Vendored(tmp_path_factory.mktemp("stale"))
    for name, text in FILES.items():
        (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (project.folder / name).write_text(text)
    shutil.copy(toys.__file__, project.folder / "layers.py")
    np.save(project.folder / "images.npy", IMAGES)
    save_file(toys.build(seed=1).state_dict(), project.folder / "hidden.safetensors")
    project.configure(CONFIG)
    project.run(TARGET, "results/toy/study/correlations.csv", "results/toy/followups/shear")
    return project


@pytest.fixture
def toy(original, tmp_path):
    shutil.copytree(original.folder, tmp_path, dirs_exist_ok=True, symlinks=True)
    return Vendored(tmp_path)


def nudge_one_weight(folder):
    weights = toys.build(seed=1).state_dict()
    weights["6.weight"][0, 0] += 0.001
    save_file(weights, folder / "hidden.safetensors")


def upgrade_the_models_package(folder):
    (folder / "site-packages/vendor.py").write_text("def finish(scores):\n    return -scores\n")


def lose_the_weights(folder):
    (folder / "hidden.safetensors").unlink()


def edit_what_the_relation_opens(folder):
    (folder / "divisor").write_text("3")


def upgrade_the_relations_package(folder):
    packages = folder / "site-packages"
    (packages / "optics-1.0.dist-info").rename(packages / "optics-2.0.dist-info")


def unpack_other_pixels(folder):
    status = (folder / "images.npy").stat()
    np.save(folder / "images.npy", IMAGES[::-1])
    os.utime(folder / "images.npy", ns=(status.st_atime_ns, status.st_mtime_ns))


def copy_without_records(folder):
    shutil.rmtree(folder / "results/.provenance")
    shutil.rmtree(folder / ".snakemake")


def copy_another_table_over(folder):
    shutil.copy(folder / "results/toy/sources.parquet", folder / TARGET)


@pytest.mark.parametrize(
    ("edit", "rules"),
    [
        (nudge_one_weight, MODEL),
        (upgrade_the_models_package, MODEL),
        (lose_the_weights, MODEL),
        (edit_what_the_relation_opens, ALL),
        (upgrade_the_relations_package, ALL),
        (unpack_other_pixels, ALL),
        (copy_without_records, ALL),
        (copy_another_table_over, {"judge"}),
    ],
)
def test_an_unnamed_change_reruns_what_it_affects(toy, edit, rules):
    edit(toy.folder)
    assert toy.would_run(TARGET) == rules


def test_rounding_and_another_place_rerun_nothing(toy):
    (toy.folder / "site-packages/vendor.py").write_text(
        "def finish(scores):\n    return scores * 1.000001\n"
    )
    assert "Nothing to be done" in toy.run(TARGET, threads=2)
    assert (toy.results / "toy/study/correlations.csv").exists()


def test_leftovers_leave_and_come_back_with_their_config(toy):
    leftovers = ["study/correlations.csv", "study/correlations.parquet", "followups/shear"]
    leftovers = [toy.results / "toy" / name for name in leftovers]
    fewer = {"toy": CONFIG["subjects"]["toy"] | {"data": DATA | {"limit": 10}}}
    toy.configure(CONFIG | {"subjects": fewer, "relations": {"use": ["shear"]}})
    toy.run("results/toy/work/generate/0.parquet")
    assert not any(path.exists() for path in [*leftovers, toy.folder / TARGET])
    toy.configure(CONFIG)
    toy.run("results/toy/work/generate/0.parquet")
    assert len(list(leftovers[-1].glob("*.png"))) == len(IMAGES)
    assert all(path.exists() for path in [*leftovers, toy.folder / TARGET])


def test_deleting_all_output_spares_a_file_that_was_added_to_a_result(toy):
    (toy.results / "toy/followups/shear/notes.txt").write_text("mine")
    toy.run(TARGET, "results/toy/followups/shear", "--delete-all-output")
    assert [file.read_text() for file in toy.results.rglob("notes.txt")] == ["mine"]
    assert not (toy.folder / TARGET).exists()


def test_new_external_data_of_an_onnx_file_is_seen(toy):
    onnx = pytest.importorskip("onnx")

    def export(seed):
        text = """<ir_version: 8, opset_import: ["": 17]> net (float[N,3,20,20] x) => (float[N,3] y)
            {flat = Flatten(x) y = MatMul(flat, w)}"""
        model, weights = (
            onnx.parser.parse_model(text),
            np.random.default_rng(seed).random((1200, 3)),
        )
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(weights), "w"))
        (toy.folder / "w.data").unlink(missing_ok=True)
        onnx.save(model, toy.folder / "net.onnx", save_as_external_data=True, location="w.data")

    toy.configure(CONFIG | {"subjects": {"toy": {"data": DATA, "model": {"source": "net.onnx"}}}})
    export(1)
    toy.run(TARGET)
    export(2)
    assert toy.would_run(TARGET) == MODEL


def test_a_new_revision_on_a_hub_is_seen(toy, monkeypatch):
    timm = pytest.importorskip("timm")
    repository = toy.folder / "hub/models--timm--test_resnet.r160_in1k"

    def publish(revision):
        (snapshot := repository / "snapshots" / (revision * 40)).mkdir(parents=True)
        torch.manual_seed(int(revision))
        save_file(timm.create_model("test_resnet").state_dict(), snapshot / "model.safetensors")
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs/main").write_text(revision * 40)

    monkeypatch.setenv("HF_HUB_CACHE", str(toy.folder / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    model = {"source": "timm:test_resnet.r160_in1k"}
    subject = {"data": DATA, "model": model, "preprocess": {"resize": 32}}
    toy.configure(CONFIG | {"subjects": {"toy": subject}})
    publish("1")
    toy.run(TARGET)
    publish("2")
    assert toy.would_run(TARGET) == MODEL


def test_weights_that_another_subject_trains_never_lag(project):
    np.savez(project.folder / "set.npz", x=IMAGES, y=np.arange(len(IMAGES)) % 3)
    shutil.copy(toys.__file__, project.folder / "net.py")
    data, model = {"format": "numpy", "test": "set.npz"}, {"source": "net.py:build"}
    user = {"data": data, "model": model | {"weights": "./results/maker/model.safetensors"}}

    def configure(epochs):
        maker = {"data": data | {"train": "set.npz"}, "model": model}
        subjects = {"maker": maker | {"training": {"epochs": epochs}}, "toy": user}
        project.configure({"subjects": subjects, "validity": {"method": "none"}})

    configure(1)
    project.run(TARGET)
    assert project.would_run(TARGET) == set()
    configure(2)
    assert project.would_run(TARGET) == {"train", *MODEL}


def test_each_version_of_a_model_gets_the_modules_beside_it(tmp_path):
    def answers(version, answer=None):
        if answer is not None:
            (tmp_path / version).mkdir(exist_ok=True)
            (tmp_path / version / "versioned_blocks.py").write_text(f"ANSWER = {answer}\n")
            (tmp_path / version / "net.py").write_text(
                "import torch, versioned_blocks as blocks\n"
                "def build():\n"
                "    last = torch.nn.Linear(1200, 4)\n"
                "    last.bias.data[blocks.ANSWER] = 100\n"
                "    return torch.nn.Sequential(torch.nn.Flatten(), last)\n"
            )
        found = mutamorph.scan(f"{tmp_path / version}/net.py:build", IMAGES, relations=["blur"])
        return set(found.sources.prediction)

    assert [answers("v1", 1), answers("v3", 3), answers("v1")] == [{1}, {3}, {1}]
    assert answers("v1", 2) == {2}
