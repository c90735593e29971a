import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.workflow import Project

# The test workers already fill the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Or importing albumentations asks the network for a newer version.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("MUTAMORPH_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("MUTAMORPH_TEST_DATA does not name the folder of real data sets")
    return Path(folder).resolve()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
