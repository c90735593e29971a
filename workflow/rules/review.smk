include: "review_inputs.smk"


wildcard_constraints:
    baseline=one_of(CONFIG.review.baselines),


# Rules that rebuild follow-ups take a GPU, as `generate` does: random draws differ by device.
rule draw_gallery:
    input:
        data=lambda w: PLAN.downloads(w.subject),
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
        settings=lambda w: settings("draw_gallery", **PLAN.followup_settings(w.subject)),
    message:
        "{wildcards.subject}: drawing the gallery"
    script:
        "../../scripts/draw_gallery.py"


rule export_followups:
    input:
        data=lambda w: PLAN.downloads(w.subject),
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
        runtime=growing(lambda w: 15 + PLAN.count(w.subject) / 500),
        gpu=GPU,
    params:
        settings=export_settings,
    message:
        "{wildcards.subject}: writing the follow-ups of {wildcards.relation}"
    script:
        "../../scripts/export_followups.py"


rule human_check:
    input:
        expand("results/{subject}/human_check.txt", subject=VALIDATED),
    message:
        "Human check: samples for "
        + (", ".join(VALIDATED) or "no subject, as none has a validator")


rule export_sample:
    input:
        unpack(lambda w: PLAN.measurements(w.subject)),
        data=lambda w: PLAN.downloads(w.subject),
        sources="results/{subject}/sources.parquet",
    output:
        "results/{subject}/human_check.txt",
    log:
        "logs/{subject}/export_sample.log",
    wildcard_constraints:
        subject=one_of(VALIDATED),
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
        gpu=GPU,
    params:
        settings=sample_settings,
    message:
        "{wildcards.subject}: sampling follow-ups for the human check"
    script:
        "../../scripts/export_sample.py"


rule read_sheet:
    input:
        unpack(lambda w: PLAN.measurements(w.subject)),
        data=lambda w: PLAN.downloads(w.subject),
        sources="results/{subject}/sources.parquet",
        sheet=sheet_files,
    output:
        "results/{subject}/human_check.parquet",
    log:
        "logs/{subject}/read_sheet.log",
    wildcard_constraints:
        subject=one_of(VALIDATED),
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
        gpu=GPU,
    params:
        settings=sheet_settings,
    message:
        "{wildcards.subject}: reading the human check's sheet"
    script:
        "../../scripts/read_sheet.py"


use rule predict as predict_baseline with:
    input:
        data=lambda w: PLAN.downloads(w.subject),
        manifest="results/{subject}/work/generate/{shard}.parquet",
    output:
        "results/{subject}/work/baselines/{baseline}/predict/{shard}.parquet",
    log:
        "logs/{subject}/predict_baseline-{baseline}-{shard}.log",
    params:
        settings=baseline_settings,
    message:
        "{wildcards.subject}: predicting with {wildcards.baseline} (shard {wildcards.shard})"


rule compare_models:
    input:
        unpack(lambda w: PLAN.measurements(w.subject)),
        data=lambda w: PLAN.downloads(w.subject),
        sources="results/{subject}/sources.parquet",
        baseline=baseline_predictions,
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
        settings=lambda w: settings("compare_models", **PLAN.data_settings(w.subject, "test")),
    message:
        "{wildcards.subject}: comparing with {wildcards.baseline}"
    script:
        "../../scripts/compare_models.py"


use rule draw_gallery as draw_new_failures with:
    input:
        data=lambda w: PLAN.downloads(w.subject),
        sources="results/{subject}/sources.parquet",
        relations="results/{subject}/relations.parquet",
        failures="results/{subject}/baselines/{baseline}/new.parquet",
    output:
        "results/{subject}/work/baselines/{baseline}/gallery.parquet",
    log:
        "logs/{subject}/draw_new_failures-{baseline}.log",
    message:
        "{wildcards.subject}: drawing the failures that are new since {wildcards.baseline}"
