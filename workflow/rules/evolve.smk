include: "evolve_inputs.smk"


rule choose_seeds:
    input:
        model=lambda w: PLAN.subject_files(w.subject),
        ranker=lambda w: ranker_files(w.subject),
        original=guides_file("{subject}", ORIGINAL),
        validator=validator_files,
    output:
        pool_file("{subject}"),
    log:
        "logs/{subject}/choose_seeds.log",
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(lambda w: PLAN.minutes(w.subject, 1000 * EVOLVE.guided.shortlist)),
        gpu=GPU,
    params:
        settings=choose_seeds_settings,
    message:
        "{wildcards.subject}: choosing the seeds of the search"
    script:
        "../../scripts/choose_seeds.py"


# No judge is among its inputs, so the search cannot fit itself to one.
rule evolve:
    input:
        data=lambda w: PLAN.downloads(w.subject),
        pool=pool_file("{subject}"),
        original=guides_file("{subject}", ORIGINAL),
        guides=lambda w: [guides_file(w.subject, name) for name in target_mutants(w.subject)],
        validator=validator_files,
    output:
        table=inputs_file("{subject}", "{suite}", "{run}"),
        folder=directory("results/{subject}/archives/{suite}/{run}"),
    log:
        "logs/{subject}/evolve.{suite}.{run}.log",
    wildcard_constraints:
        suite=r"seeds|guided|deepjanus|dlfuzz|deepmetis(-1vs[1-9]\d*)?",
        run=r"[1-9]\d*",
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(evolve_minutes),
        gpu=GPU,
    params:
        settings=evolve_settings,
    message:
        "{wildcards.subject}: searching for new inputs ({wildcards.suite}, run {wildcards.run})"
    script:
        "../../scripts/evolve.py"


# As the plan does for judge_mutant, the targets and archives make a missing step look outdated.
checkpoint judge_value:
    input:
        data=lambda w: PLAN.downloads(w.subject),
        judges=[judges_file("{subject}", name) for name in (ORIGINAL, "{mutant}")],
        errors=[errors_file("{subject}", name) for name in (ORIGINAL, "{mutant}")],
        archives=archive_files,
        plan=plan_file("{subject}"),
        weak=weak_file("{subject}"),
        targets=rules.score_mutants.output.targets,
    output:
        verdicts="results/{subject}/work/evolve/verdicts/{mutant}.json",
    log:
        "logs/{subject}/judge_value.{mutant}.log",
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(judge_kills_minutes),
        gpu=GPU,
    params:
        settings=lambda w: settings(
            "judge_value", **instance_settings(w.subject), killing=MUTATION.killing
        ),
    message:
        "{wildcards.subject}: judging {wildcards.mutant} with the new inputs"
    script:
        "../../scripts/judge_value.py"


rule judge_kills:
    input:
        *K_BISECTIONS,
        judged_files,
        archives=archive_files,
        data=lambda w: PLAN.downloads(w.subject),
        pool=pool_file("{subject}"),
        plan=plan_file("{subject}"),
        weak=weak_file("{subject}"),
        mutants=rules.score_mutants.output.mutants,
        scores=rules.score_mutants.output.scores,
        targets=rules.score_mutants.output.targets,
    output:
        kills="results/{subject}/kills.parquet",
        new_inputs="results/{subject}/new_inputs.parquet",
        tables=expand("results/{{subject}}/evolve/{table}", table=EVOLVE_TABLES),
    log:
        "logs/{subject}/judge_kills.log",
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(judge_kills_minutes),
        gpu=GPU,
    params:
        settings=judge_kills_settings,
    message:
        "{wildcards.subject}: judging the new inputs"
    script:
        "../../scripts/judge_kills.py"


rule export_augmented:
    input:
        data=lambda w: PLAN.downloads(w.subject),
        new_inputs=rules.judge_kills.output.new_inputs,
    output:
        directory("results/{subject}/augmented"),
    log:
        "logs/{subject}/export_augmented.log",
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
    params:
        settings=lambda w: settings("export_augmented", **instance_settings(w.subject)),
    message:
        "{wildcards.subject}: exporting the augmented test set"
    script:
        "../../scripts/export_augmented.py"
