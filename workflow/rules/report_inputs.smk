from mutamorph.config.base import UserFile
from mutamorph.runner.bundle import PACKAGE

# Each section of a stage: the files that it reads, and what a subject lacks for it, if anything.
STAGE_SECTIONS = [
    ("failures", "failures", lambda name: failures_targets(name) + gallery_targets(name), None),
    ("study", "study", study_targets, None),
    ("rank", "ranking", rank_targets, rank_needs),
    ("evolve", "mutation", mutation_targets, mutation_needs),
    ("evolve", "evolve", evolve_targets, evolve_needs),
]


def subject_entry(name):
    sections, files, needs = [], [], {}
    for stage, section, targets, lacks in STAGE_SECTIONS:
        if stage not in CONFIG.stages or stage in needs:
            continue
        if need := lacks and lacks(name):
            needs[stage] = need
        else:
            sections.append([section])
            files += targets(name)
    for section, read in review_sections(name):
        sections.append(section)
        files += read
    skipped = list(needs.items())
    return {"name": name, "kind": "subject", "sections": sections, "skipped": skipped}, files


def report_entries():
    """What the page shows of each subject, program and simulation, and the files that it reads."""
    yield from map(subject_entry, CONFIG.subjects)
    for kind, names, targets in (
        ("program", CONFIG.programs, program_targets),
        ("simulation", CONFIG.simulations, simulation_targets),
    ):
        for name in names:
            yield {"name": name, "kind": kind, "sections": [[kind]], "skipped": []}, targets(name)


def report_inputs(wildcards):
    return [file for _, files in report_entries() for file in files]


def report_settings(wildcards):
    templates = [UserFile(path) for path in sorted((PACKAGE / "report" / "templates").iterdir())]
    entries = [entry for entry, _ in report_entries()]
    return settings("report", entries=entries, templates=templates)
