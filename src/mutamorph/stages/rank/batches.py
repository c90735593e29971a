"""New inputs that a config names, for the saved ranker to order."""

from mutamorph.core.dataset import Dataset
from mutamorph.data.formats.tabular import with_columns
from mutamorph.data.splits import read_part
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.subject import labelled_for


def read_batch(subject: ConfiguredSubject, path: str) -> Dataset:
    """New inputs in the subject's format, without labels. A table gets the subject's columns."""
    spec = subject.spec
    only = {"test": path, "validation": None, "train": None, "limit": None, "labelled": False}
    batch = read_part(spec.model_copy(update={"data": spec.data.model_copy(update=only)}), "test")
    if batch.modality != "table":
        return batch
    batch = with_columns(batch, read_part(spec, "train" if spec.data.train else "test"))
    return labelled_for(subject.model, batch, subject.classes)
