"""mAP and mIoU, which grow an image at a time and keep no boxes or masks."""

import io
from collections import Counter
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from mutamorph.core.spatial.answers import Boxes, Mask
from mutamorph.core.spatial.box_matching import moved_labels
from mutamorph.core.spatial.mask_matching import confusions

_IMAGES_AT_ONCE = 32
_IOUS, _MOST_BOXES = 10, 100


class MeanAveragePrecision:
    """COCO's, over IoUs from 0.5 to 0.95. pycocotools matches, and then accumulates."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Boxes, Boxes]] = []
        self._due: Counter[int] = Counter()
        self._matches: list[np.ndarray] = []

    def add(self, answer: Boxes, labels: Boxes) -> None:
        self._waiting.append((moved_labels(labels, answer), answer))
        if len(self._waiting) == _IMAGES_AT_ONCE:
            self._match()

    def value(self) -> float | None:
        self._match()
        if not (classes := sorted(+self._due)):
            return None
        matches = np.concatenate(self._matches)
        with redirect_stdout(io.StringIO()):
            judge = _evaluated((), (), classes, max(1, len(matches)))
            judge.evalImgs = [self._as_one_image(label, matches) for label in classes]
            judge.accumulate()
        return float(judge.eval["precision"].mean())

    def _match(self) -> None:
        if not self._waiting:
            return
        sides = list(zip(*self._waiting, strict=True))
        classes = np.unique(np.concatenate([one.labels for side in sides for one in side]))
        with redirect_stdout(io.StringIO()):
            judge = _evaluated(sides[0], sides[1], classes.tolist(), _MOST_BOXES)
        results = list(filter(None, judge.evalImgs))
        for one in results:
            self._due[int(one["category_id"])] += int((one["gtIgnore"] == 0).sum())
        rows = np.zeros(sum(len(one["dtIds"]) for one in results), "i4,f4,u2,u2")
        if len(rows):
            bits = 1 << np.arange(_IOUS)
            rows["f0"] = [one["category_id"] for one in results for _ in one["dtIds"]]
            rows["f1"] = [score for one in results for score in one["dtScores"]]
            for field, key in (("f2", "dtMatches"), ("f3", "dtIgnore")):
                rows[field] = bits @ (np.concatenate([one[key] for one in results], 1) > 0)
        self._matches.append(rows)
        self._waiting = []

    def _as_one_image(self, label: int, matches: np.ndarray) -> dict[str, np.ndarray]:
        own, shifts = matches[matches["f0"] == label], np.arange(_IOUS)[:, None]
        return {
            "dtScores": own["f1"],
            "dtMatches": own["f2"] >> shifts & 1,
            "dtIgnore": own["f3"] >> shifts & 1,
            "gtIgnore": np.zeros(self._due[label]),
        }


class MeanIou:
    """Over the classes that the labels or the answers hold, with all images' pixels pooled."""

    def __init__(self) -> None:
        self.pixels: Counter[tuple[int, int]] = Counter()
        """By labelled and predicted class."""

    def add(self, answer: Mask, labels: Mask) -> None:
        for wanted, found, count in confusions(answer, labels).tolist():
            self.pixels[wanted, found] += count

    def value(self) -> float | None:
        from sklearn.metrics import jaccard_score

        if not self.pixels:
            return None
        wanted, found = np.array(list(self.pixels)).T
        counts = list(self.pixels.values())
        return float(jaccard_score(wanted, found, average="macro", sample_weight=counts))


def _evaluated(
    labels: tuple[Boxes, ...], answers: tuple[Boxes, ...], classes: list[int], most: int
) -> Any:
    from pycocotools.cocoeval import COCOeval

    judge = COCOeval(iouType="bbox")
    judge.cocoGt, judge.cocoDt = _as_coco(labels), _as_coco(answers)
    judge.params.catIds, judge.params.imgIds = classes, list(range(max(1, len(labels))))
    judge.params.areaRng, judge.params.maxDets = [[0, np.inf]], [most]
    judge.evaluate()
    return judge


def _as_coco(answers: tuple[Boxes, ...]) -> Any:
    from pycocotools.coco import COCO

    entries = [
        {"image_id": image, "category_id": label, "score": score, "iscrowd": score == 0}
        | {"bbox": [left, top, right - left, bottom - top], "area": 1}
        for image, own in enumerate(answers)
        for (left, top, right, bottom), label, score in zip(
            own.boxes.tolist(), own.labels.tolist(), own.scores.tolist(), strict=True
        )
    ]
    coco = COCO()
    coco.dataset = {"annotations": [one | {"id": at} for at, one in enumerate(entries, 1)]}
    coco.createIndex()
    return coco
