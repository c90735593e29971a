import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from scipy.stats import fisher_exact

from mutamorph.stages.failures.traits import traits_of
from mutamorph.stages.failures.weak_groups import _p_value, weak_groups
from tests.studies import Study


def population(size, random, lift=1.0):
    """A few inputs carry most failures. `lift` makes more of camera c's do."""
    traits = {
        "class": pd.Series(random.integers(10, size=size)).astype(str),
        "camera": pd.Series(random.choice(list("abcde"), size)),
        **{f"number {n}": pd.Series(random.normal(size=size)) for n in range(3)},
    }
    is_fragile = random.random(size) < np.where(traits["camera"] == "c", 0.2 * lift, 0.2)
    failures = random.binomial(20, is_fragile * random.beta(1, 3, size))
    return pd.DataFrame({"failures": failures, "tested": 20}), traits


def test_a_planted_group_is_found_and_shuffled_outcomes_have_none():
    random, found, alarms = np.random.default_rng(0), 0, 0
    for trial in range(200):
        sources, traits = population(500, random, lift=3)
        if trial < 20:
            found += "camera: c" in [one["group"] for one in weak_groups(sources, traits, trial)]
        shuffled = sources.sample(frac=1, random_state=trial).reset_index(drop=True)
        alarms += bool(weak_groups(shuffled, traits, trial))
    assert found >= 18 and alarms <= 10


@pytest.mark.parametrize("seed", range(20))
def test_the_p_value_is_fishers(seed):
    random = np.random.default_rng(seed)
    member, fragile, half = random.random((3, 10 + seed**2)) < random.random((3, 1))
    counts = [[(half & a & b).sum() for b in (fragile, ~fragile)] for a in (member, ~member)]
    expected = fisher_exact(counts, alternative="greater").pvalue
    assert _p_value(np.flatnonzero(member), fragile, half) == pytest.approx(expected)


def test_classes_of_one_input_are_no_finding():
    sources = pd.DataFrame({"failures": [9] * 5 + [0] * 195, "tested": 9})
    assert not weak_groups(sources, {"class": pd.Series(range(200)).astype(str)}, 0)


class Redness(torch.nn.Module):
    def forward(self, images):
        red, green, _ = images.mean((2, 3)).T
        return 50 * torch.stack([red - 0.3, torch.zeros_like(green)], 1)


def test_dark_photos_and_a_column_of_the_users_table_are_found(tmp_path):
    """Only the dim photos, which one site took, are near the model's threshold."""
    names, is_dim = [f"{number}.png" for number in range(120)], np.arange(120) % 4 == 0
    greys = np.where(is_dim, 85, 170) + np.arange(120) % 15
    for name, grey in zip(names, greys, strict=True):
        Image.new("RGB", (8, 8), (grey,) * 3).save(tmp_path / name)
    Image.new("RGB", (8, 8)).save(tmp_path / names[1])
    columns = {"site": np.where(is_dim, "cellar", "roof"), "serial": np.arange(120) * 7 % 120}
    pd.DataFrame({"file": names, **columns}).to_csv(tmp_path / "photos.csv", index=False)
    data = {"format": "table", "test": str(tmp_path / "photos.csv"), "limit": 100}
    relations = {"use": [{"name": "brightness", "factor": 0.6}]}
    subject = {"data": data, "model": {"source": f"{__file__}:Redness"}, "relations": relations}
    study = Study(tmp_path / "toy", subject)
    rates = dict(study.entry().overview.weaknesses[1].rates)
    kept = study.table("sources")["name"].str.removesuffix(".png").astype(int)
    assert rates[f"site: cellar ({is_dim[kept].sum()} inputs)"].value == 1 and len(rates) == 3
    assert any(name.startswith("low brightness") for name in rates)
    traits = traits_of(study.data, 0)
    assert traits["brightness"][kept != 1].to_numpy() == pytest.approx(greys[kept[kept != 1]])
    assert (traits["size"] == 8).all() and list(traits["serial"]) == list(kept * 7 % 120)
