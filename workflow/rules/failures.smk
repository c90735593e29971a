from mutamorph.stages.failures.plan import TABLES as FAILURE_TABLES


rule generate:
    input:
        data=of(SUBJECTS.downloads),
    output:
        "results/{subject}/work/generate/{shard}.parquet",
    log:
        "logs/{subject}/generate-{shard}.log",
    conda:
        "../../envs/networks.yaml"
    threads: of(PLANS.failures.shard_threads)
    resources:
        mem_mb=growing(2000),
        runtime=growing(PLANS.failures.shard_minutes),
        gpu=GPU,
    params:
        settings=settings("generate", SUBJECTS.shard_settings),
    message:
        "{wildcards.subject}: generating follow-ups (shard {wildcards.shard})"
    script:
        "../../scripts/generate.py"


rule fit_validator:
    input:
        data=of(SUBJECTS.downloads),
    output:
        validator="results/{subject}/work/validator.safetensors",
        calibration="results/{subject}/work/calibration.parquet",
    log:
        "logs/{subject}/fit_validator.log",
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
        gpu=GPU,
    params:
        settings=settings("fit_validator", PLANS.failures.validator_settings),
    message:
        "{wildcards.subject}: fitting the validator"
    script:
        "../../scripts/fit_validator.py"


rule validate:
    input:
        data=of(SUBJECTS.downloads),
        manifest="results/{subject}/work/generate/{shard}.parquet",
        validator="results/{subject}/work/validator.safetensors",
    output:
        "results/{subject}/work/validate/{shard}.parquet",
    log:
        "logs/{subject}/validate-{shard}.log",
    conda:
        "../../envs/networks.yaml"
    threads: of(PLANS.failures.shard_threads)
    resources:
        mem_mb=growing(2000),
        runtime=growing(PLANS.failures.shard_minutes),
        gpu=GPU,
    params:
        settings=settings("validate", SUBJECTS.shard_settings),
    message:
        "{wildcards.subject}: validating follow-ups (shard {wildcards.shard})"
    script:
        "../../scripts/validate.py"


rule predict:
    input:
        model=of(SUBJECTS.subject_files),
        manifest="results/{subject}/work/generate/{shard}.parquet",
    output:
        "results/{subject}/work/predict/{shard}.parquet",
    log:
        "logs/{subject}/predict-{shard}.log",
    conda:
        "../../envs/networks.yaml"
    threads: of(PLANS.failures.shard_threads)
    resources:
        mem_mb=growing(4000),
        runtime=growing(PLANS.failures.shard_minutes),
        gpu=GPU,
    params:
        settings=settings("predict", PLANS.failures.predict_settings),
    message:
        "{wildcards.subject}: predicting (shard {wildcards.shard})"
    script:
        "../../scripts/predict.py"


rule judge:
    input:
        unpack(of(SUBJECTS.measurements)),
        calibration=of(SUBJECTS.calibration),
        data=of(SUBJECTS.downloads),
    output:
        expand("results/{{subject}}/{table}.parquet", table=[*FAILURE_TABLES, "groups"]),
    log:
        "logs/{subject}/judge.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(PLANS.failures.judge_megabytes),
        runtime=growing(30),
    params:
        settings=settings("judge", PLANS.failures.judge_settings),
    message:
        "{wildcards.subject}: judging the follow-ups"
    script:
        "../../scripts/judge.py"


rule find_limits:
    input:
        rules.judge.output,
    output:
        "results/{subject}/limits.parquet",
    log:
        "logs/{subject}/find_limits.log",
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(10),
    params:
        settings=settings("find_limits", PLANS.failures.limits_settings),
    message:
        "{wildcards.subject}: finding the safe level of each ladder"
    script:
        "../../scripts/find_limits.py"


# Rules that rebuild follow-ups take a GPU, as `generate` does: random draws differ by device.
rule draw_gallery:
    input:
        data=of(SUBJECTS.downloads),
        sources="results/{subject}/sources.parquet",
        relations="results/{subject}/relations.parquet",
        failures="results/{subject}/failures.parquet",
    output:
        "results/{subject}/work/gallery.parquet",
    log:
        "logs/{subject}/draw_gallery.log",
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(20),
        gpu=GPU,
    params:
        settings=settings("draw_gallery", SUBJECTS.followup_settings),
    message:
        "{wildcards.subject}: drawing the gallery"
    script:
        "../../scripts/draw_gallery.py"


rule export_followups:
    input:
        data=of(SUBJECTS.downloads),
    output:
        directory("results/{subject}/followups/{relation}"),
    log:
        "logs/{subject}/export_followups-{relation}.log",
    wildcard_constraints:
        relation=r"\w[^/]*",
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(PLANS.failures.export_minutes),
        gpu=GPU,
    params:
        settings=settings("export_followups", PLANS.failures.export_settings),
    message:
        "{wildcards.subject}: writing the follow-ups of {wildcards.relation}"
    script:
        "../../scripts/export_followups.py"


rule export_failures:
    input:
        data=of(SUBJECTS.downloads),
        judged=rules.judge.output,
    output:
        directory("results/{subject}/failing_cases"),
    log:
        "logs/{subject}/export_failures.log",
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(PLANS.failures.export_minutes),
        gpu=GPU,
    params:
        settings=settings("export_failures", SUBJECTS.followup_settings),
    message:
        "{wildcards.subject}: writing the failing cases"
    script:
        "../../scripts/export_failures.py"
