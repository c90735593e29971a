"""Stores the model's prediction for each distinct follow-up of a shard."""

from mutamorph.failures.measure import measure
from mutamorph.files import StrPath
from mutamorph.relations.followups import Followups
from mutamorph.subjects.batches import Stream
from mutamorph.subjects.model import Model


def predict(
    followups: Followups, model: Model, classes: list[str] | None, manifest: StrPath, path: StrPath
) -> None:
    def decide(stream: Stream) -> Stream:
        return ((ids, model.task.decide(s)) for ids, s in model.run(stream, followups.describe))

    notes = {"task": model.task.name, "classes": classes}
    measure(followups, decide, manifest, path, "prediction", notes)
