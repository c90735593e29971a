rule generate:
    input:
        data=lambda w: PLAN.downloads(w.subject),
    output:
        "results/{subject}/work/generate/{shard}.parquet",
    log:
        "logs/{subject}/generate-{shard}.log",
    conda:
        "../../envs/networks.yaml"
    threads: shard_threads
    resources:
        mem_mb=growing(2000),
        runtime=growing(shard_minutes),
        gpu=GPU,
    params:
        settings=lambda w: shard_settings("generate", w),
    message:
        "{wildcards.subject}: generating follow-ups (shard {wildcards.shard})"
    script:
        "../../scripts/generate.py"


rule fit_validator:
    input:
        data=lambda w: PLAN.downloads(w.subject),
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
        settings=validator_settings,
    message:
        "{wildcards.subject}: fitting the validator"
    script:
        "../../scripts/fit_validator.py"


rule validate:
    input:
        data=lambda w: PLAN.downloads(w.subject),
        manifest="results/{subject}/work/generate/{shard}.parquet",
        validator="results/{subject}/work/validator.safetensors",
    output:
        "results/{subject}/work/validate/{shard}.parquet",
    log:
        "logs/{subject}/validate-{shard}.log",
    conda:
        "../../envs/networks.yaml"
    threads: shard_threads
    resources:
        mem_mb=growing(2000),
        runtime=growing(shard_minutes),
        gpu=GPU,
    params:
        settings=lambda w: shard_settings("validate", w),
    message:
        "{wildcards.subject}: validating follow-ups (shard {wildcards.shard})"
    script:
        "../../scripts/validate.py"


rule predict:
    input:
        model=lambda w: PLAN.subject_files(w.subject),
        manifest="results/{subject}/work/generate/{shard}.parquet",
    output:
        "results/{subject}/work/predict/{shard}.parquet",
    log:
        "logs/{subject}/predict-{shard}.log",
    conda:
        "../../envs/networks.yaml"
    threads: shard_threads
    resources:
        mem_mb=growing(4000),
        runtime=growing(shard_minutes),
        gpu=GPU,
    params:
        settings=predict_settings,
    message:
        "{wildcards.subject}: predicting (shard {wildcards.shard})"
    script:
        "../../scripts/predict.py"


rule judge:
    input:
        unpack(lambda w: PLAN.measurements(w.subject)),
        calibration=lambda w: PLAN.calibration(w.subject),
        data=lambda w: PLAN.downloads(w.subject),
    output:
        expand("results/{{subject}}/{table}.parquet", table=FAILURE_TABLES),
    log:
        "logs/{subject}/judge.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(lambda w: 1500 + PLAN.passes(w.subject) / 40_000),
        runtime=growing(30),
    params:
        settings=judge_settings,
    message:
        "{wildcards.subject}: judging the follow-ups"
    script:
        "../../scripts/judge.py"
