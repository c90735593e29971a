rule check:
    input:
        of(PLANS.check_files),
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
        settings=plain_settings(PLANS.check_settings),
    message:
        "Checking the limits"
    script:
        "../../scripts/check.py"
