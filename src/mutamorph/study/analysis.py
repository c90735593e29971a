"""Writes the study's tables that need no network."""

from collections.abc import Sequence
from pathlib import Path

from mutamorph.config.relations import RelationsConfig
from mutamorph.config.study import SuiteConfig
from mutamorph.failures.outcomes import Criteria, Shard
from mutamorph.files import write_text
from mutamorph.study.composites import GAINS, OVERLAP, by_order, by_strength, composite_table
from mutamorph.study.evidence import Evidence
from mutamorph.study.saving import save
from mutamorph.study.shortest import write_shortest
from mutamorph.study.suite import fragment, recommend
from mutamorph.tables import read_notes, read_table


def analyse(
    folder: Path, shards: Sequence[Shard], suite: SuiteConfig, seed: int, subject: str | None
) -> None:
    """`folder` holds the judged tables. `subject` is the name for the suite's fragment, if any."""
    study, notes = folder / "study", read_notes(folder / "sources.parquet")
    criteria = Criteria.from_notes(notes)
    counts = write_shortest(study / "shortest.parquet", criteria, criteria.outcomes(shards))
    evidence = Evidence.read(folder, shards)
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
