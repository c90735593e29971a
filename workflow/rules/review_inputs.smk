from pathlib import Path

from mutamorph.config.base import UserFile

VALIDATED = [name for name in CONFIG.subjects if PLAN.validator(name)]
# The samples lie outside `results`, which people and Snakemake delete.
SAMPLES = Path("human_check")
SAMPLED = [name for name in VALIDATED if (SAMPLES / name / "sheet.csv").is_file()]
COMPARISON_TABLES = ("new", "fixed", "sources", "relations")


def gallery_targets(name):
    return [f"results/{name}/work/gallery.parquet"]


def review_sections(name):
    """The report's sections, each with the files that it reads."""
    for baseline in CONFIG.review.baselines_of(name):
        tables = [f"results/{name}/baselines/{baseline}/{t}.parquet" for t in COMPARISON_TABLES]
        gallery = f"results/{name}/work/baselines/{baseline}/gallery.parquet"
        yield ["comparison", baseline], [*tables, gallery]
    if name in SAMPLED:
        yield ["human_check"], [f"results/{name}/human_check.parquet"]


def sample_settings(wildcards):
    name = wildcards.subject
    folder, note = SAMPLES / name, Path(f"results/{name}/human_check.txt")
    # Moving the folder away asks for a new sample.
    moved = note.exists() and not folder.exists() and note.stat().st_mtime_ns
    more = {"size": CONFIG.review.sample_size, "folder": folder, "moved": moved}
    return settings("export_sample", **PLAN.followup_settings(name), **more)


def sheet_settings(wildcards):
    # By content: a sheet that comes back by mail may be older than the results.
    name = wildcards.subject
    files = [UserFile(path) for path in sheet_files(wildcards) if Path(path).is_file()]
    return settings(
        "read_sheet", **PLAN.followup_settings(name), folder=SAMPLES / name, files=files
    )


def sheet_files(wildcards):
    return [str(SAMPLES / wildcards.subject / file) for file in ("sheet.csv", "key.parquet")]


def export_settings(wildcards):
    values = PLAN.followup_settings(wildcards.subject)
    values["relations"] = values["relations"].model_copy(update={"strength": 1, "composites": None})
    return settings("export_followups", **values)


def baseline_settings(wildcards):
    name, baseline = wildcards.subject, CONFIG.review.baselines[wildcards.baseline]
    values = PLAN.subject_settings(name, *SPLITS)
    other = baseline.in_place_of(CONFIG.subjects[name]) | {"trained": None}
    values["subject"] = values["subject"].model_copy(update=other)
    return shard_settings("predict", wildcards, **values)


def baseline_predictions(wildcards):
    folder = f"results/{wildcards.subject}/work/baselines/{wildcards.baseline}/predict"
    return [f"{folder}/{shard}.parquet" for shard in range(PLAN.shards(wildcards.subject))]
