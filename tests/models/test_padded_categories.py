import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from mutamorph.subjects.configured import ConfiguredSubject


def fitted(path):
    rows = pd.read_csv(path)
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["job"]))
    return make_pipeline(encoder, LogisticRegression()).fit(rows[["age", "job"]], rows["label"])


def test_a_pipeline_fitted_on_cells_with_a_leading_space_gets_them_so(tmp_path):
    labels, path = np.arange(40) % 2, tmp_path / "rows.csv"
    lines = (f"{20 + n}, {['Private', 'State'][label]},{label}\n" for n, label in enumerate(labels))
    path.write_text("age,job,label\n" + "".join(lines))
    model = {"source": f"{__file__}:fitted", "arguments": {"path": str(path)}}
    subject = ConfiguredSubject({"data": {"format": "tabular", "test": str(path)}, "model": model})
    assert subject.model.predict(subject.dataset("test")).tolist() == labels.tolist()
