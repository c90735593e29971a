import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
CONDA_NAMES = {"matplotlib": "matplotlib-base", "torch": "pytorch", "xgboost-cpu": "xgboost"}


@pytest.mark.parametrize(
    ("name", "left_out"),
    [("networks", {"snakemake"}), ("analysis", {"snakemake", "torch", "torchvision"})],
)
def test_a_conda_environment_has_the_bounds_of_the_package(name, left_out):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = {
        f"{CONDA_NAMES.get(needed.name, needed.name)}{needed.specifier}"
        for needed in map(Requirement, project["dependencies"])
        if needed.name not in left_out
    }
    python, *packages = yaml.safe_load((ROOT / f"envs/{name}.yaml").read_text())["dependencies"]
    assert python == f"python{project['requires-python'].removeprefix('>')}"
    assert set(packages) == wanted
    assert all(">=" in package for package in packages)
