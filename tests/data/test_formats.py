import inspect
import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision import datasets

from mutamorph.core.dataset import Dataset, positions
from mutamorph.core.errors import MutamorphError
from mutamorph.core.tasks.table import TASKS
from mutamorph.data.batches import each_input, read_batches
from mutamorph.data.classes import with_output_labels
from mutamorph.data.formats import downloads
from mutamorph.data.images import encode_image
from mutamorph.data.splits import stratified_order
from mutamorph.models.losses import loss_function
from mutamorph.models.recipe import TrainingConfig
from tests.data.reading import label_names, read
from tests.references import to_image
from tests.toys import pictures, save_pictures


def test_class_folders_with_litter_and_loose_files(tmp_path):
    save_pictures(tmp_path, ["dog/b é.JPG", "cat/deep/a.png", "loose.png", ".cache/x.png"])
    for name in [".DS_Store", "cat/Thumbs.db", "cat/._a.png", "notes.txt"]:
        (tmp_path / name).write_text("no image")
    data = read("folder", tmp_path)
    assert list(data.names) == ["cat/deep/a.png", "dog/b é.JPG", "loose.png"]
    assert label_names(data) == ["cat", "dog", None]
    assert data.skipped == ["notes.txt"]
    assert read("folder", tmp_path, labelled=False).labels is None


def test_an_empty_or_missing_folder_is_named(tmp_path):
    with pytest.raises(MutamorphError, match="holds no images"):
        read("folder", tmp_path)
    with pytest.raises(MutamorphError, match=r"data\.test: .*gone' does not exist"):
        read("folder", tmp_path / "gone")


def test_mixed_sizes_are_each_decoded_once_at_their_own_size(tmp_path):
    images = [save_pictures(tmp_path, [f"{n:02}.png"], size=(9 + n % 20, 30))[0] for n in range(45)]
    found = list(each_input(read_batches(read("folder", tmp_path))))
    assert sorted(row for row, _ in found) == list(range(45))
    assert all(np.array_equal(pixels, images[row]) for row, pixels in found)


@pytest.mark.parametrize(
    "text",
    [
        "file,label\na.png,cat\nb.png,\nsub/c.png,dog\n",
        "\ufeffMy labels\r\n\r\nFileName;Class\r\na.png;cat\r\n;\r\nb.png;\r\nsub\\c.png; dog\r\n",
    ],
)
def test_a_table_of_files_and_labels(tmp_path, text):
    save_pictures(tmp_path, ["a.png", "b.png", "sub/c.png"])
    (tmp_path / "t.csv").write_bytes(text.encode())
    data = read("table", tmp_path / "t.csv")
    assert list(data.names) == ["a.png", "b.png", "sub/c.png"]
    assert label_names(data) == ["cat", None, "dog"]


def test_letter_case_and_the_form_of_an_accent_do_not_matter_in_a_table(tmp_path):
    save_pictures(tmp_path, ["\u00e9.png", "a.png", "b.png"])
    rows = "file,label\ne\u0301.png,cat\na.png,CAT\nb.png,cat\n"
    (tmp_path / "t.csv").write_text(rows, "utf-8")
    assert label_names(read("table", tmp_path / "t.csv")) == ["cat"] * 3


def test_tables_for_the_other_tasks(tmp_path):
    save_pictures(tmp_path, ["a.png", "b.png"])
    columns = {"file": ["a.png", "b.png"], "labels": [["x", "y"], []], "x": [1, 0], "y": [1.0, 0.0]}
    pd.DataFrame(columns).to_parquet(path := tmp_path / "t.parquet")
    assert label_names(read("table", path, "multilabel")) == [{"x", "y"}, set()]
    assert label_names(read("table", path, "multilabel", label_column=["x", "y"])) == [
        {"x", "y"},
        set(),
    ]
    assert read("table", path, "regression", label_column="y").labels.tolist() == [[1], [0]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("gone.png,1", "line 3: 'gone.png' is no file"),
        ("a.png,2", "line 3: 'a.png' is listed twice"),
    ],
)
def test_a_bad_row_is_named(tmp_path, rows, message):
    save_pictures(tmp_path, ["a.png"])
    (tmp_path / "t.csv").write_text(f"file,label\na.png,1\n{rows}\n")
    with pytest.raises(MutamorphError, match=message):
        read("table", tmp_path / "t.csv")


@pytest.mark.parametrize(
    "store", [lambda x: x, lambda x: x.transpose(0, 2, 3, 1) / 255, lambda x: x.astype(int)]
)
def test_numpy_layouts_and_scales(tmp_path, store):
    images = pictures(3)
    np.savez(tmp_path / "d.npz", X=store(images), y=np.eye(8)[[7, 2, 7]])
    data = read("numpy", tmp_path / "d.npz")
    np.testing.assert_array_equal(data.items, images)
    assert label_names(data) == ["7", "2", "7"]


def test_normalised_or_pickled_arrays_are_refused(tmp_path):
    np.save(tmp_path / "d.npy", pictures(2) / 128 - 1)
    with pytest.raises(MutamorphError, match="leave normalisation"):
        read("numpy", tmp_path / "d.npy")
    np.save(tmp_path / "d.npy", np.array([{}, {}]))
    with pytest.raises(MutamorphError, match="not Python objects"):
        read("numpy", tmp_path / "d.npy")


def test_a_cifar_file_cannot_run_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "test_batch").write_bytes(pickle.dumps({"data": Touch()}))
    with pytest.raises(MutamorphError, match="only arrays"):
        read("cifar", tmp_path)
    assert not (tmp_path / "ran").exists()


def test_utkface_ages_survive_the_malformed_names(tmp_path):
    names = [
        "39_1_2017.jpg.chip.jpg",
        "53__0_2017.jpg",
        "55_0_0_2017jpg.chip.jpg",
        "7_0_1_2017.jpg",
    ]
    save_pictures(tmp_path, names)
    assert read("utkface", tmp_path, "regression").labels.ravel().tolist() == [39, 53, 55, 7]


@pytest.mark.parametrize("size", [(8, 8), (100, 100)])
def test_a_torchvision_download_is_kept_for_later_jobs(tmp_path, monkeypatch, size):
    images = pictures(3, size)

    class Toy(list):
        classes = ("b", "a")

        def __init__(self, root, train, download):
            super().__init__((to_image(pixels), n % 2) for n, pixels in enumerate(images[train:]))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets, "CIFAR10", Toy)
    downloads.download("CIFAR10", "test")
    data = read("torchvision", "test", name="CIFAR10")
    assert label_names(data) == ["b", "a", "b"]
    assert all((pixels == images[row]).all() for row, pixels in each_input(read_batches(data)))


def test_splits_of_the_same_data_are_disjoint_and_stratified():
    parts = [
        read("mlxtend", "m", split=s, validation="m", train="m")
        for s in ("test", "validation", "train")
    ]
    assert len({name for part in parts for name in part.names}) == 5000
    assert [set(np.bincount(part.labels)) for part in parts] == [{100}, {100}, {300}]
    limited = read("mlxtend", "m", validation="m", train="m", limit=50)
    assert set(limited.names) < set(parts[0].names)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=200), st.integers(0, 9), st.floats(0, 1))
def test_any_start_of_the_order_holds_the_classes_in_proportion(labels, seed, share):
    labels = np.array(labels)
    order = stratified_order(Dataset(positions(len(labels)), labels, labels), seed)
    assert sorted(order) == list(range(len(labels)))
    start = labels[order[: int(share * len(labels))]]
    expected = np.bincount(labels, minlength=4) * len(start) / len(labels)
    assert np.abs(np.bincount(start, minlength=4) - expected).max() <= 2


def test_text_tables_and_folders(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"text": "NA", "label": 1}\n{"text": "", "label": 0}\n')
    assert list(read("text", tmp_path / "t.jsonl").items) == ["NA", ""]
    for name in ["pos/1.txt", "neg/2.txt", "unsup/3.txt", "urls_pos.txt"]:
        (tmp_path / "imdb" / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / "imdb" / name).write_bytes("café".encode("latin-1"))
    data = read("text_folder", tmp_path / "imdb", encoding="latin-1")
    assert (list(data.items), label_names(data)) == (["café"] * 2, ["neg", "pos"])
    with pytest.raises(MutamorphError, match=r"2\.txt is not UTF-8"):
        read("text_folder", tmp_path / "imdb")


@pytest.mark.parametrize(
    ("format", "path", "task", "count", "classes"),
    [
        ("idx", "mnist", "classification", 10_000, 10),
        ("idx", "fashion-mnist/train-images-idx3-ubyte.gz", "classification", 10_000, 10),
        ("usps", "usps/zip.test.gz", "classification", 2007, 10),
        ("cifar", "cifar10", "classification", 1000, 10),
        ("caltech", "caltech101", "classification", 250, 10),
        ("folder", "imagenet-sample/images", "classification", 500, 500),
        ("voc", "voc", "multilabel", 75, 20),
        ("coco", "coco/annotations/instances_val2017.json", "multilabel", 79, 80),
        ("udacity", "udacity-sim", "regression", 250, 0),
        ("trec", "trec/train_5500.label", "classification", 4952, 6),
        ("glue", "sst2/SST-2/dev.tsv", "classification", 872, 2),
        ("kdd", "nsl-kdd/KDDTest+.txt", "classification", 2000, 2),
    ],
)
def test_real_data_sets(real_data, format, path, task, count, classes):
    train = {"train": real_data / "nsl-kdd/KDDTrain+_20Percent.txt"} if format == "kdd" else {}
    data = read(format, real_data / path, task, **train)
    assert (len(data), len(data.labels), len(data.classes or [])) == (count, count, classes)
    assert all(file.is_file() for file in data.all_files)
    assert len(list(each_input(read_batches(data, np.arange(3))))) == 3


def test_real_labels_match_other_records_of_them(real_data):
    assert read("idx", real_data / "mnist").labels[:5].tolist() == [7, 2, 1, 0, 4]
    assert read("glue", real_data / "sst2/SST-2/dev.tsv").labels.sum() == 444
    assert (read("udacity", real_data / "udacity-sim", "regression").labels == 0).sum() == 90
    assert (
        len(read("cifar", real_data / "cifar10", split="train", train=real_data / "cifar10"))
        == 1500
    )
    voc = read("voc", real_data / "voc", "multilabel")
    for index, name in enumerate(voc.classes):
        listing = real_data / f"voc/VOCdevkit/VOC2012/ImageSets/Main/{name}_val.txt"
        marks = {f"{stem}.jpg": int(mark) for stem, mark in map(str.split, listing.open())}
        # The challenge's lists write present as 1, difficult as 0 and absent as -1.
        assert [(-1, 1, 0)[marks[name]] for name in voc.names] == voc.labels[:, index].tolist()


def test_a_difficult_object_is_neither_present_nor_absent(tmp_path):
    objects = {"a": [("cat", 0), ("dog", 1)], "b": [("dog", 1), ("dog", 0)]}
    save_pictures(tmp_path / "JPEGImages", ["a.jpg", "b.jpg"])
    (tmp_path / "Annotations").mkdir()
    for stem, found in objects.items():
        xml = "".join(
            f"<object><name>{n}</name><difficult>{d}</difficult></object>" for n, d in found
        )
        (tmp_path / f"Annotations/{stem}.xml").write_text(f"<annotation>{xml}</annotation>")
    task = TASKS["multilabel"]
    labels = with_output_labels(read("voc", tmp_path, task.name), ["dog", "cat"]).labels
    assert task.as_column(labels).to_pylist() == [[1], [0]]
    for dog in (False, True):
        assert task.quality(np.array([[dog, True], [True, False]]), labels, 2).value == 1
        assert task.errors(np.array([[dog, False], [True, False]]), labels).tolist() == [1, 0]
    scores = torch.zeros(2, 2, requires_grad=True)
    loss_function(task, TrainingConfig())(scores, torch.tensor(labels)).backward()
    assert scores.grad.sign().tolist() == [[0, -1], [-1, 1]]


def save_hugging_face(path, images, labels, names):
    cells = [{"bytes": encode_image(pixels), "path": None} for pixels in images]
    info = {"info": {"features": {"label": {"names": names, "_type": "ClassLabel"}}}}
    table = pa.table({"img": cells, "label": labels}, metadata={"huggingface": json.dumps(info)})
    path.parent.mkdir(exist_ok=True)
    pq.write_table(table, path, row_group_size=2)


def test_hugging_face_shards_hold_their_images_and_class_names(tmp_path):
    images, names = pictures(7), ["dog", "bird", "cat"]
    save_hugging_face(tmp_path / "data/test-00000-of-00002.parquet", images[:3], [2, 0, -1], names)
    save_hugging_face(
        tmp_path / "data/test-00001-of-00002.parquet", images[3:6], [0, None, 2], names
    )
    save_hugging_face(tmp_path / "data/train-00000-of-00001.parquet", images[6:], [1], names)
    for test in (tmp_path, tmp_path / "data/test-*.parquet"):
        data = read("table", test, train=tmp_path)
        assert (label_names(data), data.classes) == (
            ["cat", "dog", None, "dog", None, "cat"],
            names,
        )
        np.testing.assert_array_equal(
            [one for _, one in each_input(read_batches(data))], images[:6]
        )
    assert label_names(read("table", tmp_path, split="train", train=tmp_path)) == ["bird"]
    with pytest.raises(MutamorphError, match="holds the splits test, train"):
        read("table", tmp_path, validation=tmp_path)


def test_splits_that_name_the_shards_of_one_split_divide_them(tmp_path):
    for shard in range(2):
        save_hugging_face(tmp_path / f"train-{shard}.parquet", pictures(4), [0, 1] * 2, ["a", "b"])
    test, train = (read("table", tmp_path, split=s, train=tmp_path) for s in ("test", "train"))
    assert (len(test), len(train), len({*test.items, *train.items})) == (2, 6, 8)


def test_broken_embedded_images_are_named_by_row(tmp_path):
    cells = [encode_image(pictures(1)[0]), b"no image", None]
    pd.DataFrame({"image": cells}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(MutamorphError, match=r"t\.parquet, row 2, .*t\.parquet, row 3 cannot"):
        list(read_batches(read("table", tmp_path / "t.parquet")))


def test_a_torchvision_set_without_splits_is_divided(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [f"{kind}/{n}.png" for kind in ("Forest", "River") for n in range(4)]
    save_pictures(downloads.DOWNLOADS / "EuroSAT/eurosat/2750", names)
    downloads.download("EuroSAT", "test")
    test, train = (
        read("torchvision", "test", split=split, name="EuroSAT", train="train")
        for split in ("test", "train")
    )
    assert (len(test), len(train), len({*test.names, *train.names})) == (2, 6, 8)


def test_every_torchvision_set_without_splits_is_known():
    kinds = {name: getattr(datasets, name) for name in datasets.__all__}
    takes = {name: set(inspect.signature(kind).parameters) for name, kind in kinds.items()}
    whole = {
        name
        for name in takes
        if takes[name] & {"download", "train", "split", "image_set"} == {"download"}
    }
    assert whole == set(downloads.WITHOUT_SPLITS)
