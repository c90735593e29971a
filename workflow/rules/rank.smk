from mutamorph.stages.rank.plan import TABLES as RANK_TABLES

if SESSION.may_write:
    PLANS.rank.restore_sheets()

# Snakemake deletes outputs, so a sheet that people type into is none. Its path names a rule instead.
for sheet, table in PLANS.rank.sheets().items():

    rule:
        name:
            sheet
        input:
            table,
        message:
            "The queue is ready"


rule rank_reference:
    input:
        model=of(SUBJECTS.subject_files),
    output:
        directory("results/{subject}/ranker/basis"),
    log:
        "logs/{subject}/rank_reference.log",
    conda:
        "../../envs/networks.yaml"
    threads: SUBJECTS.threads()
    resources:
        mem_mb=growing(4000),
        runtime=growing(PLANS.rank.reference_minutes),
        gpu=GPU,
    params:
        settings=settings("rank_reference", PLANS.rank.reference_settings),
    message:
        "{wildcards.subject}: indexing the labelled inputs"
    script:
        "../../scripts/rank_reference.py"


rule rank_features:
    input:
        model=of(SUBJECTS.subject_files),
        reference="results/{subject}/ranker/basis",
        validator=of(PLANS.rank.validator),
    output:
        "results/{subject}/work/rank/{split}-{shard}.parquet",
    log:
        "logs/{subject}/rank_features-{split}-{shard}.log",
    wildcard_constraints:
        split="test|validation",
    conda:
        "../../envs/networks.yaml"
    threads: of(PLANS.rank.feature_threads)
    resources:
        mem_mb=growing(4000),
        runtime=growing(PLANS.rank.feature_minutes),
        gpu=GPU,
    params:
        settings=settings("rank_features", PLANS.rank.feature_settings),
    message:
        "{wildcards.subject}: measuring features ({wildcards.split}, shard {wildcards.shard})"
    script:
        "../../scripts/rank_features.py"


rule rank_train:
    input:
        learning=of(PLANS.rank.learning_features),
        typed=of(PLANS.rank.typed_features),
    output:
        "results/{subject}/ranker/ranker.json",
    log:
        "logs/{subject}/rank_train.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(PLANS.rank.megabytes),
        runtime=growing(30),
    params:
        settings=settings("rank_train", PLANS.rank.training_settings),
    message:
        "{wildcards.subject}: training the ranker"
    script:
        "../../scripts/rank_train.py"


rule rank:
    input:
        learning=of(PLANS.rank.learning_features),
        test=of(PLANS.rank.test_features),
        scorer="results/{subject}/ranker/ranker.json",
        calibration=of(PLANS.rank.calibration),
    output:
        expand("results/{{subject}}/{table}.parquet", table=RANK_TABLES),
    log:
        "logs/{subject}/rank.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(PLANS.rank.megabytes),
        runtime=growing(30),
    params:
        settings=settings("rank", PLANS.rank.rank_settings),
    message:
        "{wildcards.subject}: ranking the inputs"
    script:
        "../../scripts/rank.py"


rule rank_batch:
    input:
        model=of(SUBJECTS.subject_files),
        ranker=of(PLANS.rank.ranker_files),
    output:
        "results/{subject}/queues/{batch}.parquet",
    log:
        "logs/{subject}/rank_batch-{batch}.log",
    conda:
        "../../envs/networks.yaml"
    threads: SUBJECTS.threads()
    resources:
        mem_mb=growing(4000),
        runtime=growing(PLANS.rank.feature_minutes),
        gpu=GPU,
    params:
        settings=settings("rank_batch", PLANS.rank.batch_settings),
    message:
        "{wildcards.subject}: ranking the batch {wildcards.batch}"
    script:
        "../../scripts/rank_batch.py"


rule rank_export:
    input:
        learning=of(PLANS.rank.learning_features),
        test=of(PLANS.rank.test_features),
        scorer="results/{subject}/ranker/ranker.json",
    output:
        "results/{subject}/features.csv",
    log:
        "logs/{subject}/rank_export.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(PLANS.rank.megabytes),
        runtime=growing(30),
    params:
        settings=settings("rank_export"),
    message:
        "{wildcards.subject}: writing the features as CSV"
    script:
        "../../scripts/rank_export.py"


rule rank_tune:
    input:
        learning=of(PLANS.rank.learning_features),
    output:
        "results/{subject}/ranker_tuning.parquet",
    log:
        "logs/{subject}/rank_tune.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(PLANS.rank.megabytes),
        runtime=growing(120),
    params:
        settings=settings("rank_tune", PLANS.rank.ranker_settings),
    message:
        "{wildcards.subject}: tuning the ranker"
    script:
        "../../scripts/rank_tune.py"


rule draw_queue:
    input:
        data=of(SUBJECTS.downloads),
        queue="results/{subject}/labelling_queue.parquet",
    output:
        "results/{subject}/work/rank/pictures.parquet",
    log:
        "logs/{subject}/draw_queue.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(20),
    params:
        settings=settings("draw_queue", PLANS.rank.picture_settings),
    message:
        "{wildcards.subject}: drawing the labelling queue"
    script:
        "../../scripts/draw_queue.py"
