rule check:
    input:
        checked_tables,
    log:
        "logs/check.log",
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(10),
    params:
        settings=lambda w: settings("check", limits=CONFIG.check),
    message:
        "Checking the limits"
    script:
        "../../scripts/check.py"
