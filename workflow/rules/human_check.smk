VALIDATED = PLANS.human_check.validated


rule human_check:
    input:
        expand("results/{subject}/human_check.txt", subject=VALIDATED),
    message:
        "Human check: samples for "
        + (", ".join(VALIDATED) or "no subject, as none has a validator")


rule export_sample:
    input:
        unpack(of(SUBJECTS.measurements)),
        data=of(SUBJECTS.downloads),
        judged=rules.judge.output,
    output:
        "results/{subject}/human_check.txt",
    log:
        "logs/{subject}/export_sample.log",
    wildcard_constraints:
        subject=any_of(VALIDATED),
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
        gpu=GPU,
    params:
        settings=settings("export_sample", PLANS.human_check.sample_settings),
    message:
        "{wildcards.subject}: sampling follow-ups for the human check"
    script:
        "../../scripts/export_sample.py"


rule read_sheet:
    input:
        unpack(of(SUBJECTS.measurements)),
        data=of(SUBJECTS.downloads),
        judged=rules.judge.output,
        sheet=of(PLANS.human_check.sheet_files),
    output:
        "results/{subject}/human_check.parquet",
    log:
        "logs/{subject}/read_sheet.log",
    wildcard_constraints:
        subject=any_of(VALIDATED),
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
        gpu=GPU,
    params:
        settings=settings("read_sheet", PLANS.human_check.sheet_settings),
    message:
        "{wildcards.subject}: reading the human check's sheet"
    script:
        "../../scripts/read_sheet.py"
