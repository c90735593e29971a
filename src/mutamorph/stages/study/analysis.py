"""The study's tables that need no network."""

from collections.abc import Iterable
from pathlib import Path

from mutamorph.relations.grids import Block
from mutamorph.stages.failures.result import Failures
from mutamorph.stages.study.composites import GAINS, OVERLAP, by_order, by_strength, composite_table
from mutamorph.stages.study.evidence import Evidence
from mutamorph.stages.study.result import Study
from mutamorph.stages.study.settings import SuiteConfig
from mutamorph.stages.study.shortest import shorten
from mutamorph.stages.study.suite import fragment, recommend
from mutamorph.tables import ResultTable


def analyse(
    found: Failures,
    blocks: Iterable[Block],
    suite: SuiteConfig,
    seed: int,
    subject: str | None = None,
    spill: Path | None = None,
) -> Study:
    """`blocks` are read twice. The suite names `subject`, and `shortest` streams to `spill`."""
    criteria = found.criteria
    shortest, counts = shorten(criteria, criteria.outcomes(blocks), spill)
    evidence = Evidence.of(found, blocks)
    composites = composite_table(found.relations.frame, evidence).assign(**counts)
    columns = ["valid_share", "failure_rate", "fault_type_share", *GAINS, *OVERLAP]
    frames = {
        "composites": composites,
        "strengths": by_strength(composites, columns),
        "order": by_order(composites),
        "suite": recommend(evidence, suite, seed),
    }
    tables = {name: ResultTable.of(frame) for name, frame in frames.items()}
    chosen = fragment(list(frames["suite"]["relation"]), criteria.relations, subject)
    return Study(tables | {"shortest": shortest}, chosen)
