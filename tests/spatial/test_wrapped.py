"""A detector whose weights no config names, wrapped as the guide shows."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.fingerprint import fingerprint

onnx = pytest.importorskip("onnx")
GUIDE = Path(__file__).parents[2] / "docs/detection-and-segmentation.md"


def save_yolo(width):
    """Two boxes in one place, as YOLO's centres and sides. They score as the image is bright."""
    graph = f"""<ir_version: 8, opset_import: ["" : 13]>
    yolo (float[1,3,64,64] images) => (float[1,6,2] rows) {{
        boxes = Constant <value = float[1,4,2] {{32, 32, 16, 16, {width}, {width}, 8, 8}}> ()
        classes = Constant <value = float[1,2,2] {{0, 0, 1, 0.9}}> ()
        brightest = ReduceMax <keepdims = 0> (images)
        scores = Mul (classes, brightest)
        rows = Concat <axis = 1> (boxes, scores)
    }}"""
    onnx.save(onnx.parser.parse_model(graph), "yolo.onnx")


def test_its_boxes_are_in_the_photos_pixels_and_new_weights_show_after_empty_photos(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("yolo.py").write_text(re.findall(r"# yolo.py\n(.*?)```", GUIDE.read_text(), re.DOTALL)[0])
    Path("photos").mkdir()
    for at, grey in enumerate([0, 0, 0, 255]):
        Image.new("RGB", (256, 128), (grey,) * 3).save(f"photos/{at}.png")
    spec = {
        "task": "detection",
        "data": {"format": "folder", "test": "photos"},
        "model": {"source": "yolo.py:build", "arguments": {"path": "yolo.onnx"}},
        "preprocess": {"resize": [64, 64]},
    }
    prints = []
    for width in (16, 16, 20):
        save_yolo(width)
        subject = ConfiguredSubject(spec)
        prints.append(fingerprint(subject, "answers", subject.model)[0])
    assert prints[0] == prints[1]
    assert abs(prints[2][0] - prints[0][0]) > prints[0][1]
    answers = subject.model.predict(subject.dataset("test"))
    assert [one.labels.tolist() for one in answers] == [[], [], [], [1]]
    np.testing.assert_allclose(answers[3].boxes, [[88, 24, 168, 40]])
