include: "rank_inputs.smk"


rule rank_basis:
    input:
        model=lambda w: PLAN.subject_files(w.subject),
    output:
        directory("results/{subject}/ranker/basis"),
    log:
        "logs/{subject}/rank_basis.log",
    conda:
        "../../envs/networks.yaml"
    threads: threads_among(1)
    resources:
        mem_mb=growing(4000),
        runtime=growing(basis_minutes),
        gpu=GPU,
    params:
        settings=lambda w: measuring_settings(
            "rank_basis", w.subject, features=CONFIG.ranking.measuring
        ),
    message:
        "{wildcards.subject}: indexing the labelled inputs"
    script:
        "../../scripts/rank_basis.py"


rule rank_features:
    input:
        model=lambda w: PLAN.subject_files(w.subject),
        basis="results/{subject}/ranker/basis",
        validator=lambda w: sampled_validator(w.subject),
    output:
        "results/{subject}/work/rank/{split}-{shard}.parquet",
    log:
        "logs/{subject}/rank_features-{split}-{shard}.log",
    wildcard_constraints:
        split="test|validation",
    conda:
        "../../envs/networks.yaml"
    threads: feature_threads
    resources:
        mem_mb=growing(4000),
        runtime=growing(feature_minutes),
        gpu=GPU,
    params:
        settings=feature_settings,
    message:
        "{wildcards.subject}: measuring features ({wildcards.split}, shard {wildcards.shard})"
    script:
        "../../scripts/rank_features.py"


rule rank_train:
    input:
        learning=lambda w: feature_files(w.subject),
    output:
        "results/{subject}/ranker/ranker.json",
    log:
        "logs/{subject}/rank_train.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(ranking_memory),
        runtime=growing(30),
    params:
        settings=lambda w: ranker_settings("rank_train"),
    message:
        "{wildcards.subject}: training the ranker"
    script:
        "../../scripts/rank_train.py"


rule rank:
    input:
        learning=lambda w: feature_files(w.subject),
        test=lambda w: feature_files(w.subject, "test"),
        ranker="results/{subject}/ranker/ranker.json",
        calibration=lambda w: PLAN.calibration(w.subject) if sampled_validator(w.subject) else [],
    output:
        expand("results/{{subject}}/{file}", file=RANK_RESULTS),
        "results/{subject}/work/rank/curves.parquet",
    log:
        "logs/{subject}/rank.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(ranking_memory),
        runtime=growing(30),
    params:
        settings=lambda w: ranker_settings(
            "rank", false_alarm=CONFIG.validity_of(w.subject).false_alarm
        ),
    message:
        "{wildcards.subject}: ranking the inputs"
    script:
        "../../scripts/rank.py"


rule rank_batch:
    input:
        model=lambda w: PLAN.subject_files(w.subject),
        ranker=lambda w: ranker_files(w.subject),
    output:
        "results/{subject}/queues/{batch}.csv",
    log:
        "logs/{subject}/rank_batch-{batch}.log",
    conda:
        "../../envs/networks.yaml"
    threads: threads_among(1)
    resources:
        mem_mb=growing(4000),
        runtime=growing(feature_minutes),
        gpu=GPU,
    params:
        settings=batch_settings,
    message:
        "{wildcards.subject}: ranking the batch {wildcards.batch}"
    script:
        "../../scripts/rank_batch.py"


rule rank_export:
    input:
        learning=lambda w: feature_files(w.subject),
        test=lambda w: feature_files(w.subject, "test"),
        ranker="results/{subject}/ranker/ranker.json",
    output:
        "results/{subject}/features.csv",
    log:
        "logs/{subject}/rank_export.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(ranking_memory),
        runtime=growing(30),
    params:
        settings=lambda w: settings("rank_export"),
    message:
        "{wildcards.subject}: writing the features as CSV"
    script:
        "../../scripts/rank_export.py"


rule rank_tune:
    input:
        learning=lambda w: feature_files(w.subject),
    output:
        "results/{subject}/ranker_tuning.parquet",
    log:
        "logs/{subject}/rank_tune.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(ranking_memory),
        runtime=growing(120),
    params:
        settings=lambda w: ranker_settings("rank_tune"),
    message:
        "{wildcards.subject}: tuning the ranker"
    script:
        "../../scripts/rank_tune.py"
