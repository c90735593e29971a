import numpy as np
import pytest

from mutamorph.core.errors import MutamorphError
from mutamorph.subjects.configured import ConfiguredSubject
from tests.toys import save_pictures

TOYS = __file__.replace("subjects/test_classes.py", "toys.py")


def labels_by_folder(tmp_path, folders, outputs, listed=None, train=None):
    data = {"format": "folder", "test": str(tmp_path / "test")}
    save_pictures(tmp_path / "test", [f"{name}/a.png" for name in folders])
    if train:
        save_pictures(tmp_path / "train", [f"{name}/a.png" for name in train])
        data["train"] = str(tmp_path / "train")
    if listed:
        (tmp_path / "classes.txt").write_bytes(listed.encode())
        data["classes"] = str(tmp_path / "classes.txt")
    model = {"source": f"{TOYS}:build", "arguments": {"outputs": outputs}}
    found = ConfiguredSubject({"data": data, "model": model}).dataset("test")
    return dict(zip([name.split("/")[0] for name in found.names], found.labels, strict=True))


@pytest.mark.parametrize(
    ("folders", "outputs", "options", "expected"),
    [
        (["1", "10", "2"], 11, {}, [1, 10, 2]),
        (["1", "10", "2"], 3, {"listed": "1\n2\n10\n"}, [0, 2, 1]),
        (["cat", "dog"], 2, {}, [0, 1]),
        (["cat", "dog"], 3, {"train": ["ant", "cat", "dog"]}, [1, 2]),
        (["cat", "Polar_bear"], 3, {"listed": "\ufeffpolar bear\r\n\r\nant \r\nCAT\r\n"}, [2, 0]),
        (
            ["n02", "n00000002", "tench"],
            3,
            {"listed": "n00000001 tench, Tinca\nn00000002 a\nn02"},
            [2, 1, 0],
        ),
        (["cafe\u0301"], 2, {"listed": "tea\ncaf\u00e9"}, [1]),
        (["0", "2"], 3, {"listed": "shirt\nshoe\nbag"}, [0, 2]),
    ],
)
def test_folders_map_to_outputs_by_name(tmp_path, folders, outputs, options, expected):
    found = labels_by_folder(tmp_path, folders, outputs, **options)
    np.testing.assert_array_equal([found[name] for name in folders], expected)


@pytest.mark.parametrize(
    ("folders", "outputs", "listed", "message"),
    [
        (["1", "10", "2"], 3, None, "cannot be told"),
        (["cat", "dog"], 3, None, "2 classes .* 3 outputs"),
        (["cat", "dgo"], 2, "cat\ndog", "match none.*dgo"),
        (["crane"], 2, "crane\ncrane", "or several.*crane"),
        (["cat"], 2, "name\ncat\ndog", "lists 3 classes, but the model has 2"),
    ],
)
def test_an_unclear_mapping_is_refused(tmp_path, folders, outputs, listed, message):
    with pytest.raises(MutamorphError, match=message):
        labels_by_folder(tmp_path, folders, outputs, listed)
