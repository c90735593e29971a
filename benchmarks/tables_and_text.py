"""Tables and text: false alarms of the defaults, and the cost beside that of the model."""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

import mutamorph
from benchmarks.harness import cpu_seconds, print_table, real_data, run_workflow
from tests.tables.loans import WORDS, clinic, credit, encoded, loans, traffic

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def defaults(quick: bool) -> None:
    rows, count = [], 2000 if quick else 50_000
    for table in (credit, clinic, traffic):
        frame, rule = table(count, np.random.default_rng(2027))
        cells = [table.__name__]
        for relations in (None, ["discrete_replace", "continuous_modify"]):
            sources = mutamorph.scan(rule, rows=frame, relations=relations).sources
            cells += [f"{(sources[column] > 0).mean():.2%}" for column in ("tested", "failures")]
        rows.append(cells)
    print_table(["Table", "Rows tested", "Rows that fail", "PRIMA: tested", "PRIMA: fail"], rows)


def scan(quick: bool) -> None:
    """The model's own calls are one for the rows and one for each relation's changed rows."""
    as_categories = dict.fromkeys(WORDS, "category")
    (train, answers), (frame, labels) = loans(5000, 1), loans(5000 if quick else 100_000)
    train, frame = train.astype(as_categories), frame.astype(as_categories)
    answers, labels = (answers == "approve").astype(int), (labels == "approve").astype(int)
    models = {
        "Random forest pipeline": encoded(RandomForestClassifier(random_state=0)),
        "Histogram boosting": HistGradientBoostingClassifier(),
        "XGBoost": XGBClassifier(enable_categorical=True, n_jobs=1),
        "Logistic pipeline": encoded(LogisticRegression()),
    }
    rows = []
    for name, model in models.items():
        call = partial(mutamorph.scan, model.fit(train, answers), rows=frame, labels=labels)
        parts = [frame, *(frame[:changed] for changed in call().relations["changed"])]
        pairs = [
            (sum(cpu_seconds(partial(model.predict_proba, p)) for p in parts), cpu_seconds(call))
            for _ in range(3)
        ]
        own, ours = np.median(pairs, axis=0)
        rows.append([name, f"{own:.2f}", f"{ours:.2f}", f"{ours / own:.2f}"])
    print_table(["Model", "predict_proba, CPU s", "scan, CPU s", "Ratio"], rows)


def size(quick: bool) -> None:
    rows = []
    for count in (1000, 10_000) if quick else (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as scratch:
            folder, (frame, labels) = Path(scratch), loans(count)
            frame.assign(label=(labels == "reject") * 1).to_csv(folder / "rows.csv", index=False)
            model = XGBClassifier(enable_categorical=True, n_jobs=1)
            train, answers = loans(5000, 1)
            model.fit(train.astype(dict.fromkeys(WORDS, "category")), answers == "reject")
            model.save_model(folder / "model.json")
            data = {"format": "tabular", "test": "rows.csv"}
            subject = {"data": data, "model": {"source": "model.json"}}
            cost = run_workflow(folder, {"subjects": {"loans": subject}}, "--cores", "1")
        rows.append([f"{count:,}", f"{cost.cpu:.1f}", f"{cost.wall:.1f}", f"{cost.peak_mb:.0f}"])
    print_table(["Rows", "CPU s", "Wall s", "Largest process, MB"], rows)


def text(quick: bool) -> None:
    """The pipeline gets every source and every follow-up that differs from it."""
    from transformers import pipeline

    table = pd.read_csv(real_data() / "sst2/SST-2/dev.tsv", sep="\t", quoting=3)
    texts = table["sentence"].str.strip().sample(8 if quick else 64, random_state=0).tolist()
    asked: list[list[str]] = []

    def listener(batch: list[str]) -> list[bool]:
        asked.append(batch)
        return [len(one) % 2 == 0 for one in batch]

    mutamorph.scan(listener, texts=texts)
    everything, theirs = asked[-1], pipeline("text-classification", DISTILBERT, device="cpu")
    ours = partial(mutamorph.scan, f"hf:{DISTILBERT}", texts=texts)
    ours(texts=texts[:2], relations=["case"])
    calls: dict[str, Any] = {
        "scan, with loading the model": ours,
        "pipeline": partial(theirs, everything),
        "pipeline, batch_size=32": partial(theirs, everything, batch_size=32),
        "pipeline, batch_size=32, sorted": partial(
            theirs, sorted(everything, key=len), batch_size=32
        ),
    }
    seconds = {name: cpu_seconds(call) for name, call in calls.items()}
    first = next(iter(seconds.values()))
    rows = [[name, f"{own:.1f}", f"{own / first:.2f}"] for name, own in seconds.items()]
    print_table([f"{len(everything)} texts", "CPU s", "Ratio"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (defaults, scan, size, text)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"from {', '.join(parts)}; default: all")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options.quick)


if __name__ == "__main__":
    main()
