"""Writes the study's tables that need no network."""

from collections.abc import Iterable
from pathlib import Path

from mutamorph.core.files import write_text
from mutamorph.relations.criteria import Criteria
from mutamorph.relations.grids import Block
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.study.composites import GAINS, OVERLAP, by_order, by_strength, composite_table
from mutamorph.stages.study.evidence import Evidence
from mutamorph.stages.study.saving import save
from mutamorph.stages.study.settings import SuiteConfig
from mutamorph.stages.study.shortest import write_shortest
from mutamorph.stages.study.suite import fragment, recommend
from mutamorph.tables import read_notes, read_table


def analyse(
    folder: Path, blocks: Iterable[Block], suite: SuiteConfig, seed: int, subject: str | None
) -> None:
    """`folder` holds the judged tables. `subject` is the name for the suite's fragment, if any."""
    study, notes = folder / "study", read_notes(folder / "sources.parquet")
    criteria = Criteria.from_notes(notes)
    counts = write_shortest(study / "shortest.parquet", criteria, criteria.outcomes(blocks))
    evidence = Evidence.read(folder, blocks)
    composites = composite_table(read_table(folder / "relations.parquet"), evidence).assign(
        **counts
    )
    save(study, "composites", composites)
    columns = ["valid_share", "failure_rate", "fault_type_share", *GAINS, *OVERLAP]
    save(study, "strengths", by_strength(composites, columns))
    save(study, "order", by_order(composites))
    chosen = recommend(evidence, suite, seed)
    save(study, "suite", chosen)
    relations = RelationsConfig(**notes["relations"])
    write_text(study / "suite.yaml", fragment(list(chosen["relation"]), relations, subject))
