rule search_relations:
    output:
        "results/{program}/work/candidates.parquet",
    log:
        "logs/{program}/search_relations.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(60),
    params:
        settings=settings("search_relations", PLANS.discover.search_settings),
    message:
        "{wildcards.program}: searching for relations"
    script:
        "../../scripts/search_relations.py"


rule filter_relations:
    input:
        "results/{program}/work/candidates.parquet",
    output:
        "results/{program}/work/confirmed.parquet",
    log:
        "logs/{program}/filter_relations.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(60),
    params:
        settings=settings("filter_relations", PLANS.discover.filter_settings),
    message:
        "{wildcards.program}: testing the candidates on fresh points"
    script:
        "../../scripts/filter_relations.py"


rule reduce_relations:
    input:
        "results/{program}/work/confirmed.parquet",
    output:
        table="results/{program}/discovered.parquet",
        tests="results/{program}/test_{program}.py",
    log:
        "logs/{program}/reduce_relations.log",
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(5),
    params:
        settings=settings("reduce_relations"),
    message:
        "{wildcards.program}: dropping implied relations and writing tests"
    script:
        "../../scripts/reduce_relations.py"


rule compare_implementations:
    input:
        "results/{program}/discovered.parquet",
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
