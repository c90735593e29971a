from mutamorph.stages.study.plan import study_files

STUDY_CAPTION = "../report/study.rst"


rule analyse:
    input:
        unpack(of(PLANS.study.judged)),
    output:
        study_files("analysis"),
        report(study_files("analysis", "csv"), STUDY_CAPTION, category="{subject}"),
        "results/{subject}/study/shortest.parquet",
        report("results/{subject}/study/suite.yaml", "../report/suite.rst", category="{subject}"),
    log:
        "logs/{subject}/analyse.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(PLANS.study.evidence_megabytes),
        runtime=growing(60),
    params:
        settings=settings("analyse", PLANS.study.analysis_settings),
    message:
        "{wildcards.subject}: comparing composites with their components"
    script:
        "../../scripts/analyse.py"


rule train_extractor:
    input:
        of(SUBJECTS.downloads),
    output:
        "results/{subject}/work/extractor.safetensors",
    log:
        "logs/{subject}/train_extractor.log",
    conda:
        "../../envs/networks.yaml"
    threads: of(PLANS.study.extractor_threads)
    resources:
        mem_mb=growing(4000),
        runtime=growing(SUBJECTS.training_minutes),
        gpu=GPU,
    params:
        settings=settings("train", PLANS.study.extractor_settings),
    message:
        "{wildcards.subject}: training the feature extractor"
    script:
        "../../scripts/train.py"


rule embed:
    input:
        data=of(SUBJECTS.downloads),
        weights=of(PLANS.study.extractor_files),
    output:
        "results/{subject}/study/features.parquet",
    log:
        "logs/{subject}/embed.log",
    conda:
        "../../envs/networks.yaml"
    threads: SUBJECTS.threads()
    resources:
        mem_mb=growing(4000),
        runtime=growing(PLANS.study.embed_minutes),
        gpu=GPU,
    params:
        settings=settings("embed", PLANS.study.embed_settings),
        passes=of(PLANS.study.embed_passes),
    message:
        "{wildcards.subject}: extracting features ({params.passes} model passes)"
    script:
        "../../scripts/embed.py"


rule correlate:
    input:
        unpack(of(PLANS.study.judged)),
        features="results/{subject}/study/features.parquet",
    output:
        study_files("complementarity"),
        report(study_files("complementarity", "csv"), STUDY_CAPTION, category="{subject}"),
    log:
        "logs/{subject}/correlate.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(PLANS.study.evidence_megabytes),
        runtime=growing(60),
    params:
        settings=settings("correlate"),
    message:
        "{wildcards.subject}: measuring delta M"
    script:
        "../../scripts/correlate.py"


rule train_augmented:
    input:
        data=of(SUBJECTS.downloads),
        judged=of(PLANS.study.weaknesses),
    output:
        "results/{subject}/study/{method}.safetensors",
    log:
        "logs/{subject}/train_augmented-{method}.log",
    wildcard_constraints:
        method="plain|online|offline",
    conda:
        "../../envs/networks.yaml"
    threads: of(SUBJECTS.training_threads)
    resources:
        mem_mb=growing(4000),
        runtime=growing(PLANS.study.augmented_minutes),
        gpu=GPU,
    params:
        settings=settings("train_augmented", PLANS.study.augmented_settings),
    message:
        "{wildcards.subject}: training the {wildcards.method} model"
    script:
        "../../scripts/train_augmented.py"


rule compare_augmented:
    input:
        unpack(of(PLANS.study.augmented_models)),
        judged=of(PLANS.study.weaknesses),
        model=of(SUBJECTS.subject_files),
        validator=of(SUBJECTS.validator),
        calibration=of(SUBJECTS.calibration),
    output:
        study_files("augmentation"),
        report(study_files("augmentation", "csv"), STUDY_CAPTION, category="{subject}"),
    log:
        "logs/{subject}/compare_augmented.log",
    conda:
        "../../envs/networks.yaml"
    threads: SUBJECTS.threads()
    resources:
        mem_mb=growing(4000),
        runtime=growing(PLANS.study.comparison_minutes),
        gpu=GPU,
    params:
        settings=settings("compare_augmented", PLANS.study.comparison_settings),
        passes=of(PLANS.study.comparison_passes),
    message:
        "{wildcards.subject}: comparing augmented models ({params.passes} model passes)"
    script:
        "../../scripts/compare_augmented.py"


rule spend_budget:
    input:
        model=of(SUBJECTS.subject_files),
        validator=of(SUBJECTS.validator),
        calibration=of(SUBJECTS.calibration),
    output:
        study_files("budget"),
        report(study_files("budget", "csv"), STUDY_CAPTION, category="{subject}"),
    log:
        "logs/{subject}/spend_budget.log",
    conda:
        "../../envs/networks.yaml"
    threads: SUBJECTS.threads()
    resources:
        mem_mb=growing(4000),
        runtime=growing(PLANS.study.budget_minutes),
        gpu=GPU,
    params:
        settings=settings("spend_budget", PLANS.study.budget_settings),
        passes=of(PLANS.study.budget_passes),
    message:
        "{wildcards.subject}: spending {params.passes} model passes"
    script:
        "../../scripts/spend_budget.py"


rule draw_study:
    input:
        of(PLANS.study.tables),
    output:
        figures=report(
            directory("results/{subject}/study/figures"),
            STUDY_CAPTION,
            category="{subject}",
            patterns=["{figure}.pdf"],
        ),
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
        settings=settings("draw_study", PLANS.study.figure_settings),
    message:
        "{wildcards.subject}: drawing the study's figures"
    script:
        "../../scripts/draw_study.py"


rule budget:
    input:
        PLANS.study.budget_tables(),
    message:
        "Budget mode has finished"
