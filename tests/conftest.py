import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.workflow import Project

# The test workers already fill the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
gc.set_threshold(100_000)
# Or importing albumentations asks the network for a newer version.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# These files take longest. They start first, so that the workers end together.
LONGEST = (
    *("evolve/test_workflow", "docs/test_docs", "runner/test_stale", "runner/test_demo"),
    *("runner/test_reruns", "rank/test_workflow", "study/test_workflow", "runner/test_faults"),
    *("runner/test_folder", "mutation/test_workflow", "runner/test_edit_sequences"),
    *(
        "gate/test_command",
        "rank/test_command",
        "compare/test_workflow",
        "discover/test_workflow",
        "report/test_browser",
    ),
    *(
        "failures/test_real_subjects",
        "study/test_repair",
        "api/test_inputs",
        "released/test_released",
    ),
)


def pytest_collection_modifyitems(items):
    places = {f"tests/{name}.py": place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.nodeid.partition("::")[0], len(places)))
    # Every later collection of garbage would search the imported libraries again.
    gc.freeze()


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("MUTAMORPH_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("MUTAMORPH_TEST_DATA does not name the folder of real data sets")
    return Path(folder).resolve()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
