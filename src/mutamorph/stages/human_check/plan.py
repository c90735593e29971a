"""The jobs of the human check: what each reads, and what it costs."""

from pathlib import Path
from typing import Any

from mutamorph.core.settings import UserFile
from mutamorph.stages.human_check.settings import HumanCheckConfig
from mutamorph.stages.plan import Part, StagePlan, tables_of
from mutamorph.subjects.plan import SubjectPlan

# The samples lie outside `results`, which people and Snakemake delete.
SAMPLES = Path("human_check")


class HumanCheckPlan(StagePlan):
    takes_spatial = True

    def __init__(self, subjects: SubjectPlan, config: HumanCheckConfig) -> None:
        super().__init__(subjects)
        self.config = config
        self.validated = [name for name in self.shared.subjects if subjects.validator(name)]
        # Settled now, because this very run may export a sample.
        self.sampled = [name for name in self.validated if (SAMPLES / name / "sheet.csv").is_file()]

    def parts(self, name: str) -> list[Part]:
        return [Part(tables_of(name, "human_check"))] if name in self.sampled else []

    def sheet_files(self, name: str) -> list[str]:
        return [str(SAMPLES / name / file) for file in ("sheet.csv", "key.parquet")]

    def sample_settings(self, name: str) -> dict[str, Any]:
        folder, note = SAMPLES / name, Path(f"results/{name}/human_check.txt")
        # Moving the folder away asks for a new sample.
        moved = note.exists() and not folder.exists() and note.stat().st_mtime_ns
        more = {"size": self.config.sample_size, "folder": folder, "moved": moved}
        return self.subjects.followup_settings(name) | more

    def sheet_settings(self, name: str) -> dict[str, Any]:
        # By content: a sheet that comes back by mail may be older than the results.
        files = [UserFile(path) for path in self.sheet_files(name) if Path(path).is_file()]
        return self.subjects.followup_settings(name) | {"folder": SAMPLES / name, "files": files}
