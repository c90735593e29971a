import tomllib
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("name", "left_out"), [("networks", ("snakemake",)), ("analysis", ("snakemake", "torch"))]
)
def test_a_conda_environment_has_the_bounds_of_the_package(name, left_out):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [needed for needed in project["dependencies"] if not needed.startswith(left_out)]
    python = (ROOT / ".python-version").read_text().strip()
    listed = yaml.safe_load((ROOT / f"envs/{name}.yaml").read_text())["dependencies"]
    assert listed == [f"python={python}", "pip", {"pip": wanted}]
    assert project["requires-python"] == f">={python}"
    assert all(">=" in needed for needed in wanted)
