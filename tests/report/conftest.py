import pandas as pd
import pytest
import torch

from tests import toys
from tests.report.pages import CLASSES, LADDERS
from tests.studies import TOY, Study


@pytest.fixture(scope="package")
def shop(tmp_path_factory):
    """Labelled photos with awkward names, under ladders, beside a baseline."""
    folder = tmp_path_factory.mktemp("results")
    names = [f"<i>'{number}\" &amp;.png" for number in range(40)]
    images = toys.save_pictures(folder / "photos", names)
    toys.save_pictures(folder / "photos", ["wide.png"], size=(30, 300))
    answers = toys.build().eval()(torch.tensor(images) / 255).argmax(1).tolist()
    labels = [CLASSES[label] for label in [*answers[:30], *[0] * 11]]
    rows = pd.DataFrame({"file": [*names, "wide.png"], "label": labels})
    rows.to_csv(folder / "photos/labels.csv", index=False)
    (folder / "classes.txt").write_text("\n".join(CLASSES), "utf-8")
    data = {"format": "table", "test": f"{folder}/photos/labels.csv"}
    data["classes"] = f"{folder}/classes.txt"
    subject = {"data": data, "model": TOY, "relations": {"use": LADDERS}}
    study = Study(folder / "shop", subject)
    study.compare(subject | {"model": TOY | {"arguments": {"seed": 1}}})
    return study
