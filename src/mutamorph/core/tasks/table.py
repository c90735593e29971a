"""The table of tasks."""

from dataclasses import replace
from typing import Any

from mutamorph.core.tasks.base import Task
from mutamorph.core.tasks.classification import Classification
from mutamorph.core.tasks.detection import Detection
from mutamorph.core.tasks.multilabel import Multilabel
from mutamorph.core.tasks.regression import Regression
from mutamorph.core.tasks.segmentation import Segmentation

TASKS: dict[str, Task] = {
    task.name: task
    for task in (Classification(), Multilabel(), Regression(), Detection(), Segmentation())
}


def task_from_notes(notes: dict[str, Any]) -> Task:
    """The task that judged a results table, with the limits that it was fitted with."""
    task: Any = TASKS[notes["task"]]
    own = {key: notes[key] for key in vars(task) if key in notes}
    return replace(task, **own) if own else task
