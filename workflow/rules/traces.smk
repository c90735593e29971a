rule simulate_run:
    output:
        directory("results/{simulation}/work/runs/{run}"),
    log:
        "logs/{simulation}/simulate_run.{run}.log",
        printed="logs/{simulation}/simulator.{run}.log",
    wildcard_constraints:
        run=r"[^/]+",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(PLANS.traces.run_minutes),
    params:
        settings=settings("simulate_run", PLANS.traces.run_settings),
    message:
        "{wildcards.simulation}: simulating the run '{wildcards.run}'"
    script:
        "../../scripts/simulate_run.py"


rule falsify:
    output:
        run=directory("results/{simulation}/search"),
        table="results/{simulation}/search.parquet",
    log:
        "logs/{simulation}/falsify.log",
        printed="logs/{simulation}/simulator.search.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(PLANS.traces.search_minutes),
    params:
        settings=settings("falsify", PLANS.traces.search_settings),
    message:
        "{wildcards.simulation}: searching for a run that breaks a rule"
    script:
        "../../scripts/falsify.py"


rule check_traces:
    input:
        of(PLANS.traces.runs),
    output:
        violations="results/{simulation}/violations.parquet",
        intervals="results/{simulation}/intervals.parquet",
        rules="results/{simulation}/rules.parquet",
        signals="results/{simulation}/work/signals.parquet",
    log:
        "logs/{simulation}/check_traces.log",
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    params:
        settings=settings("check_traces", PLANS.traces.check_settings),
    message:
        "{wildcards.simulation}: checking the traces"
    script:
        "../../scripts/check_traces.py"
