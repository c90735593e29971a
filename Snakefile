from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"
include: "workflow/rules/subjects.smk"
include: "workflow/rules/failures.smk"
include: "workflow/rules/rank.smk"
include: "workflow/rules/study.smk"
include: "workflow/rules/mutation.smk"
include: "workflow/rules/evolve.smk"
include: "workflow/rules/check.smk"
include: "workflow/rules/discover.smk"
include: "workflow/rules/traces.smk"
include: "workflow/rules/compare.smk"
include: "workflow/rules/human_check.smk"
include: "workflow/rules/report.smk"


# Snakemake ignores a default target in an included file.
rule all:
    default_target: True
    input:
        rules.report.output,
    message:
        "Finished"
