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
