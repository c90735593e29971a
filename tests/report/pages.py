"""What the tests of the page share."""

import re
from html import unescape

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mutamorph.data.images import encode_image
from mutamorph.report.blocks import Chart, Code, Download, Pictures, Section, Table, Text

CLASSES = ['<img src=x onerror="alert(1)">', "</script>$\\frac$ & {{ 7*7 }}", "crème brûlée"]
LADDERS = [
    {"name": "rotation", "degrees": [0.5, 25, 60]},
    {"name": "brightness", "factor": [0.99, 0.5]},
    "noise",
]


def every_block():
    figure = Figure(figsize=(8, 2))
    figure.subplots().barh([*CLASSES, "靴"], range(4))
    rows = pd.DataFrame({CLASSES[0]: CLASSES * 500, "Verdict": ["held", "broken", "=1+1"] * 500})
    noise = encode_image(np.random.default_rng(0).integers(256, size=(3, 64, 64), dtype=np.uint8))
    name = CLASSES[0]
    blocks = [Text(name), Code(f"{name * 9}\n" * 40), Table(rows, name), Chart(figure, name)]
    blocks += [Pictures([(noise, name)] * 50, name), Download("rows.csv", rows)]
    return Section(name, [f"`{name}`\n\x1b[2J"], blocks, [name], [name])


def text_of(page):
    body = re.sub(r"(?s)<(style|script)>.*?</\1>", "", page)
    return unescape(re.sub(r"<[^>]*>", "", body))
