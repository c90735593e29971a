"""A stale result is a wrong result. One real run, then what a dry run plans after each change."""

import ast
import copy
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
import torch

from mutamorph.runner.bundle import BUNDLE
from tests import toys
from tests.workflow import Project

CONFIG = {
    "subjects": {
        "toy": {
            "data": {"format": "folder", "test": "my photos"},
            "model": {"source": "net.py:build", "weights": "net.pt"},
        }
    },
    "relations": {"use": ["shear", {"name": "dim", "function": "mine.py:dim"}], "strength": 2},
    "ranking": {"prima": {"setting": "light"}},
}
TARGETS = ["results/toy/failures.parquet", "results/toy/ranking.parquet"]
ENGINE = {"generate", "fit_validator", "validate", "predict", "judge"}


class Installed(Project):
    """Runs a copy of the package, which a test may edit."""

    def run(self, *arguments, **options):
        path = str(self.folder / "install" / "src")
        return super().run(*arguments, env=os.environ | {"PYTHONPATH": path}, **options)

    def planned(self, changes=None, targets=TARGETS):
        self.configure(copy.deepcopy(CONFIG) | (changes or {}))
        return self.would_run(*targets)

    @contextmanager
    def edited(self, name, content):
        """The file keeps its time, as it would after a restore from a backup."""
        path = self.folder / name
        before, status = path.read_bytes(), path.stat()
        try:
            path.write_bytes(content(before))
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
            yield
        finally:
            path.write_bytes(before)
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    project = Installed(tmp_path_factory.mktemp("it's a folder"))
    folder = project.folder
    for part in ("src", "workflow", "scripts", "envs", "config"):
        shutil.copytree(BUNDLE / part, folder / "install" / part)
    shutil.copy(BUNDLE / "Snakefile", folder / "install")
    toys.save_pictures(folder / "my photos", [f"{n}.png" for n in range(60)])
    shutil.copy(toys.__file__, folder / "layers.py")
    (folder / "net.py").write_text("from layers import build\n")
    (folder / "mine.py").write_text("def dim(images):\n    return images // 2\n")
    torch.save(toys.build(seed=1).state_dict(), folder / "net.pt")
    torch.save(toys.build(seed=2).state_dict(), folder / "other.pt")
    project.configure(CONFIG)
    project.run(*TARGETS)
    return project


def statement(text):
    return text + b"\nEDITED = 1\n"


def reworded(text):
    """Other comments, docstrings and layout."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = "Reworded."
    return f"# A comment.\n{ast.unparse(tree)}".encode()


def test_a_second_run_does_nothing_even_after_a_reinstall(done):
    for script in (done.folder / "install/scripts").iterdir():
        script.touch()
    assert done.planned() == set()


def test_a_new_threshold_reruns_no_network(done):
    assert done.planned({"validity": {"false_alarm": 0.1}}) == {"judge", "rank"}


def test_a_ranker_setting_reruns_only_ranking(done):
    assert done.planned({"ranking": CONFIG["ranking"] | {"ranker": {"depth": 2}}}) == {
        "rank_train",
        "rank",
    }


def test_new_weights_rerun_neither_generation_nor_validation(done):
    with done.edited("net.pt", lambda _: (done.folder / "other.pt").read_bytes()):
        assert done.planned() & ENGINE == {"predict", "judge"}


@pytest.mark.parametrize(
    ("file", "rules"),
    [
        ("my photos/1.png", ENGINE),
        ("layers.py", {"predict", "judge"}),
        ("mine.py", ENGINE - {"fit_validator"}),
        ("install/src/mutamorph/relations/warps.py", ENGINE - {"fit_validator"}),
        ("install/src/mutamorph/validity/auto.py", {"fit_validator", "validate", "judge"}),
        ("install/src/mutamorph/core/clean.py", {"judge"}),
        ("install/src/mutamorph/stages/traces/handler.py", set()),
    ],
)
def test_an_edit_reruns_what_it_affects(done, file, rules):
    with done.edited(file, statement):
        assert done.planned(targets=TARGETS[:1]) == rules


def test_comments_docstrings_and_layout_rerun_nothing(done):
    package = done.folder / "install/src/mutamorph"
    files = [*package.glob("[dmr]*/*.py"), *done.folder.glob("install/scripts/*.py")]
    with ExitStack() as edits:
        for file in [*files, "layers.py", "mine.py"]:
            edits.enter_context(done.edited(file, reworded))
        assert done.planned() == set()


@pytest.mark.long
def test_a_new_relation_retrains_no_model_and_no_mutant(done):
    toys.save_pictures(done.folder / "classes", [f"{n % 3}/{n}.png" for n in range(60)])
    data = {"format": "folder", "test": "classes", "train": "classes"}
    trainee = {"data": data, "model": {"source": "net.py:build"}, "training": {"epochs": 1}}
    config = {
        "subjects": {"trainee": trainee},
        "mutation": {"operators": [{"name": "TCL", "values": [50]}], "guides": 2, "judges": 3},
    }
    targets = ["model.safetensors", "work/mutation/TCL-50/guides.safetensors"]
    targets = [f"results/trainee/{file}" for file in targets]
    done.configure(CONFIG | config)
    done.run(*targets)
    package = "install/src/mutamorph"
    with (
        done.edited(f"{package}/relations/kinds.py", statement),
        done.edited(f"{package}/relations/pixels.py", statement),
    ):
        assert done.planned(config | {"relations": {"use": ["fog"]}}, targets) == set()
    with done.edited(f"{package}/models/training.py", statement):
        assert done.planned(config, targets) >= {"train", "plan_mutants"}
    with done.edited("install/scripts/train_instances.py", statement):
        assert done.planned(config, targets) == {"train_instances"}


def test_another_subject_recomputes_nothing_of_the_first(done):
    twins = dict.fromkeys(("a_twin", "toy"), CONFIG["subjects"]["toy"])
    assert done.planned({"subjects": twins}) == set()


def test_a_change_is_seen_after_snakemakes_folder_is_deleted(done):
    shutil.rmtree(done.folder / ".snakemake")
    assert done.planned({"validity": {"false_alarm": 0.1}}, TARGETS[:1]) == {"judge"}


def test_the_gate_follows_the_limit(done):
    worst = done.table("toy/relations")["failure_rate"].max()
    done.configure(CONFIG | {"check": {"max_failure_rate": float(worst)}})
    assert "The check passed" in done.run("check")
    done.configure(CONFIG | {"check": {"max_failure_rate": float(worst) - 0.001}})
    assert f"measured {worst:.1%}" in done.run("check", succeeds=False)


def test_a_bad_config_stops_before_any_job_without_a_traceback(done):
    done.configure(CONFIG | {"shard_sise": 5})
    assert done.run(succeeds=False).splitlines() == [
        "mutamorph: error: shard_sise: unknown key. Did you mean 'shard_size'?"
    ]


def test_planning_without_subjects_loads_no_library_for_tables_or_images():
    heavy = "{'pandas', 'pyarrow', 'PIL', 'scipy', 'torch'} & set(sys.modules)"
    code = f"import sys, mutamorph.config.plans, mutamorph.runner.upkeep; print({heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_listing_the_data_loads_no_torch():
    code = "import sys, mutamorph.data.splits; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_training_does_not_load_torchs_compiler():
    code = (
        "import sys, torch; from mutamorph.models.training import Examples, TrainingConfig, fit; "
        "data = Examples(torch.eye(2).__getitem__, torch.eye(2)); "
        "fit([torch.nn.Linear(2, 2)], [data], TrainingConfig(), torch.dist, [0]); "
        "print('torch._dynamo' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
