from mutamorph.stages.compare.plan import TABLES as COMPARISON_TABLES


wildcard_constraints:
    baseline=any_of(CONFIG.review.baselines),


use rule predict as predict_baseline with:
    input:
        data=of(SUBJECTS.downloads),
        manifest="results/{subject}/work/generate/{shard}.parquet",
    output:
        "results/{subject}/work/baselines/{baseline}/predict/{shard}.parquet",
    log:
        "logs/{subject}/predict_baseline-{baseline}-{shard}.log",
    params:
        settings=settings("predict", PLANS.compare.predict_settings),
    message:
        "{wildcards.subject}: predicting with {wildcards.baseline} (shard {wildcards.shard})"


rule compare_models:
    input:
        unpack(of(SUBJECTS.measurements)),
        data=of(SUBJECTS.downloads),
        judged=rules.judge.output,
        baseline=of(PLANS.compare.predictions),
    output:
        expand("results/{{subject}}/baselines/{{baseline}}/{t}.parquet", t=COMPARISON_TABLES),
        table=report(
            "results/{subject}/baselines/{baseline}/relations.csv",
            "../report/comparison.rst",
            category="{subject}",
            labels={"baseline": "{baseline}"},
        ),
    log:
        "logs/{subject}/compare_models-{baseline}.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    params:
        settings=settings("compare_models", PLANS.compare.compare_settings),
    message:
        "{wildcards.subject}: comparing with {wildcards.baseline}"
    script:
        "../../scripts/compare_models.py"


use rule draw_gallery as draw_new_failures with:
    input:
        data=of(SUBJECTS.downloads),
        sources="results/{subject}/sources.parquet",
        relations="results/{subject}/relations.parquet",
        failures="results/{subject}/baselines/{baseline}/new.parquet",
    output:
        "results/{subject}/work/baselines/{baseline}/gallery.parquet",
    log:
        "logs/{subject}/draw_new_failures-{baseline}.log",
    message:
        "{wildcards.subject}: drawing the failures that are new since {wildcards.baseline}"
