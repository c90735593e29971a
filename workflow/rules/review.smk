include: "review_inputs.smk"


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
    params:
        settings=lambda w: settings("draw_gallery", **PLAN.followup_settings(w.subject)),
    message:
        "{wildcards.subject}: drawing the gallery"
    script:
        "../../scripts/draw_gallery.py"
