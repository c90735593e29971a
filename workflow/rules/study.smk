include: "study_inputs.smk"


rule analyse:
    input:
        unpack(judged_inputs),
    output:
        study_files("analysis"),
        study_sheets("analysis"),
        "results/{subject}/study/shortest.parquet",
        report("results/{subject}/study/suite.yaml", "../report/suite.rst", category="{subject}"),
    log:
        "logs/{subject}/analyse.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(evidence_megabytes),
        runtime=growing(60),
    params:
        settings=analysis_settings,
    message:
        "{wildcards.subject}: comparing composites with their components"
    script:
        "../../scripts/analyse.py"


rule train_extractor:
    input:
        lambda w: PLAN.downloads(w.subject),
    output:
        "results/{subject}/work/extractor.safetensors",
    log:
        "logs/{subject}/train_extractor.log",
    conda:
        "../../envs/networks.yaml"
    threads: lambda w: extractor_recipe(w.subject).threads
    resources:
        mem_mb=growing(4000),
        runtime=growing(training_minutes),
        gpu=GPU,
    params:
        settings=extractor_training_settings,
    message:
        "{wildcards.subject}: training the feature extractor"
    script:
        "../../scripts/train.py"


rule embed:
    input:
        data=lambda w: PLAN.downloads(w.subject),
        weights=extractor_files,
    output:
        "results/{subject}/study/features.parquet",
    log:
        "logs/{subject}/embed.log",
    conda:
        "../../envs/networks.yaml"
    threads: threads_among(1)
    resources:
        mem_mb=growing(4000),
        runtime=growing(lambda w: PLAN.minutes(w.subject, embed_passes(w.subject))),
        gpu=GPU,
    params:
        settings=embed_settings,
        passes=lambda w: embed_passes(w.subject),
    message:
        "{wildcards.subject}: extracting features ({params.passes} model passes)"
    script:
        "../../scripts/embed.py"


rule correlate:
    input:
        unpack(judged_inputs),
        features="results/{subject}/study/features.parquet",
    output:
        study_files("complementarity"),
        study_sheets("complementarity"),
    log:
        "logs/{subject}/correlate.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(evidence_megabytes),
        runtime=growing(60),
    params:
        settings=lambda w: settings("correlate"),
    message:
        "{wildcards.subject}: measuring delta M"
    script:
        "../../scripts/correlate.py"


rule train_augmented:
    input:
        lambda w: PLAN.downloads(w.subject),
    output:
        "results/{subject}/study/{method}.safetensors",
    log:
        "logs/{subject}/train_augmented-{method}.log",
    wildcard_constraints:
        method="plain|online|offline",
    conda:
        "../../envs/networks.yaml"
    threads: lambda w: CONFIG.subjects[w.subject].recipe.threads
    resources:
        mem_mb=growing(4000),
        runtime=growing(augmented_minutes),
        gpu=GPU,
    params:
        settings=augmented_settings,
    message:
        "{wildcards.subject}: training the {wildcards.method} model"
    script:
        "../../scripts/train_augmented.py"


rule compare_augmented:
    input:
        unpack(lambda w: augmented_models(w.subject)),
        data=lambda w: PLAN.downloads(w.subject),
        validator=lambda w: PLAN.validator(w.subject),
        calibration=lambda w: PLAN.calibration(w.subject),
    output:
        study_files("augmentation"),
        study_sheets("augmentation"),
    log:
        "logs/{subject}/compare_augmented.log",
    conda:
        "../../envs/networks.yaml"
    threads: threads_among(1)
    resources:
        mem_mb=growing(4000),
        runtime=growing(lambda w: PLAN.minutes(w.subject, comparison_passes(w.subject))),
        gpu=GPU,
    params:
        settings=comparison_settings,
        passes=lambda w: comparison_passes(w.subject),
    message:
        "{wildcards.subject}: comparing augmented models ({params.passes} model passes)"
    script:
        "../../scripts/compare_augmented.py"


rule spend_budget:
    input:
        model=lambda w: PLAN.subject_files(w.subject),
        validator=lambda w: PLAN.validator(w.subject),
        calibration=lambda w: PLAN.calibration(w.subject),
    output:
        study_files("budget"),
        study_sheets("budget"),
    log:
        "logs/{subject}/spend_budget.log",
    conda:
        "../../envs/networks.yaml"
    threads: threads_among(1)
    resources:
        mem_mb=growing(4000),
        runtime=growing(lambda w: PLAN.minutes(w.subject, budget_passes(w.subject))),
        gpu=GPU,
    params:
        settings=budget_settings,
        passes=lambda w: budget_passes(w.subject),
    message:
        "{wildcards.subject}: spending {params.passes} model passes"
    script:
        "../../scripts/spend_budget.py"


rule draw_study:
    input:
        lambda w: study_tables(w.subject),
    output:
        figures=report(
            directory("results/{subject}/study/figures"),
            STUDY_CAPTION,
            category="{subject}",
            patterns=["{figure}.pdf"],
        ),
        parts="results/{subject}/work/study.json",
    log:
        "logs/{subject}/draw_study.log",
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(1500),
        runtime=growing(15),
    params:
        settings=figure_settings,
    message:
        "{wildcards.subject}: drawing the study's figures"
    script:
        "../../scripts/draw_study.py"


rule budget:
    input:
        [file for name in CONFIG.subjects for file in study_files("budget", name=name)],
    message:
        "Budget mode has finished"
