rule discover_relations:
    output:
        table="results/{program}/discovered.parquet",
        laws="results/{program}/laws.parquet",
        tests="results/{program}/test_{program}.py",
    log:
        "logs/{program}/discover_relations.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(60),
    params:
        settings=settings("discover_relations", PLANS.discover.discover_settings),
    message:
        "{wildcards.program}: finding relations and writing tests"
    script:
        "../../scripts/discover_relations.py"


rule compare_implementations:
    input:
        table="results/{program}/discovered.parquet",
        laws="results/{program}/laws.parquet",
    output:
        "results/{program}/counterexamples.parquet",
    log:
        "logs/{program}/compare_implementations.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(60),
    params:
        settings=settings("compare_implementations", PLANS.discover.compare_settings),
    message:
        "{wildcards.program}: checking other implementations"
    script:
        "../../scripts/compare_implementations.py"
