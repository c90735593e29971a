"""A table of loans, and models of it from several libraries."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

WORDS, NUMBERS = ["job", "sex"], ["income", "debt ratio", "children"]


def loans(count=300, seed=0):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "income": random.lognormal(10.5, 0.5, count).round(2),
            "job": random.choice(["nurse", "clerk", "unemployed"], count),
            "debt ratio": random.beta(2, 4, count),
            "children": random.poisson(1.2, count),
            "sex": random.choice(["male", "female"], count),
        }
    )
    merit = -np.square(np.log(rows["income"]) - 10.8) * 3 - 3 * rows["debt ratio"] + 1.6
    merit += 0.6 * (rows["sex"] == "male") - (rows["job"] == "unemployed")
    return rows, pd.Series(np.where(merit > random.normal(0, 0.3, count), "approve", "reject"))


def encoded(model, **options):
    numbers = make_pipeline(StandardScaler(), PolynomialFeatures())
    steps = make_column_transformer((OneHotEncoder(**options), WORDS), (numbers, NUMBERS))
    return make_pipeline(steps, model)


@cache
def pipeline():
    return encoded(LogisticRegression(), handle_unknown="ignore").fit(*loans(600, 1))


@cache
def boosted():
    from xgboost import XGBClassifier

    rows, labels = loans(600, 1)
    model = XGBClassifier(n_estimators=20, max_depth=3, enable_categorical=True, n_jobs=1)
    return model.fit(rows.astype(dict.fromkeys(WORDS, "category")), labels == "reject")


def export(path, **options):
    """The pipeline, with one input a column. It returns ONNX Runtime's own probabilities."""
    from onnxruntime import InferenceSession
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType

    names = [*WORDS, *NUMBERS]
    types = [(n, (StringTensorType if n in WORDS else FloatTensorType)([None, 1])) for n in names]
    graph = convert_sklearn(pipeline(), initial_types=types, options=options or None)
    path.write_bytes(graph.SerializeToString())
    session = InferenceSession(path)

    def probabilities(rows):
        feeds = {
            entry.name: rows[[name]].to_numpy(object if name in WORDS else np.float32)
            for entry, name in zip(session.get_inputs(), names, strict=True)
        }
        return pd.DataFrame(session.run(None, feeds)[1]).to_numpy()

    return probabilities


def credit(count, random):
    """Skewed amounts, a cap, many zeros and a count, under a linear rule with exceptions."""
    rows, _ = loans(count, random.integers(2**32))
    rows["income"] = rows["income"].clip(upper=60_000)
    rows["arrears"] = random.exponential(300, count) * (random.random(count) < 0.3)

    def rule(rows):
        merit = rows["income"] / 2e4 - 3 * rows["debt ratio"] - 0.2 * rows["children"]
        is_clear = (rows["job"] != "unemployed") & (rows["arrears"] == 0)
        return (merit > 0.6) & is_clear | (rows["income"] >= 60_000)

    return rows, rule


def clinic(count, random):
    """Readings with few digits and gaps, graded by thresholds that readings hit exactly."""
    rows = pd.DataFrame(
        {
            "temperature": random.normal(37.2, 0.7, count).round(1),
            "bmi": random.normal(27, 5, count).round(1).astype(np.float32),
            "glucose": random.lognormal(1.7, 0.25, count).round(2),
            "age": random.integers(18, 90, count),
            "platelets": random.poisson(250, count)
            * np.where(random.random(count) < 0.1, np.nan, 1),
        }
    )

    def rule(rows):
        signs = [rows["temperature"] >= 38, rows["bmi"] >= 30, rows["bmi"] < 18.5]
        return sum([*signs, rows["glucose"] > 7, rows["age"] >= 65, rows["platelets"] < 240])

    return rows, rule


def traffic(count, random):
    """Sizes over eight decades and places in tight clusters, in five classes."""
    city = random.integers(3, size=count)
    rows = pd.DataFrame(
        {
            "volume": 10 ** random.uniform(-2, 6, count),
            "latitude": np.array([-33.9, 40.7, 52.5])[city] + random.normal(0, 0.05, count),
            "drift": random.standard_cauchy(count),
            "port": random.choice([22, 80, 443, 8080], count),
        }
    )

    def rule(rows):
        size = np.digitize(rows["volume"], [0.1, 10, 1000])
        is_odd = (rows["latitude"] > 52.5) | (rows["drift"].abs() > 2) & (rows["port"] != 443)
        return np.where(is_odd, 4, size)

    return rows, rule
