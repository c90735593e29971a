from mutamorph.stages.evolve.plan import FILES as EVOLVE_TABLES

SEED_POOL = "results/{subject}/work/evolve/pool.parquet"


rule choose_seeds:
    input:
        data=of(SUBJECTS.downloads),
        original=instance_file("{subject}", ORIGINAL, "guides.safetensors"),
        validator=of(SUBJECTS.validator),
        calibration=of(SUBJECTS.calibration),
    output:
        SEED_POOL,
    log:
        "logs/{subject}/choose_seeds.log",
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(PLANS.evolve.seed_minutes),
        gpu=GPU,
    params:
        settings=settings("choose_seeds", PLANS.evolve.seed_settings),
    message:
        "{wildcards.subject}: choosing the seeds of the search"
    script:
        "../../scripts/choose_seeds.py"


# No judge is among its inputs, so the search cannot fit itself to one.
rule evolve:
    input:
        data=of(SUBJECTS.downloads),
        pool=SEED_POOL,
        original=instance_file("{subject}", ORIGINAL, "guides.safetensors"),
        guides=of(PLANS.evolve.target_guides),
        validator=of(SUBJECTS.validator),
        calibration=of(SUBJECTS.calibration),
    output:
        table="results/{subject}/work/evolve/{method}/{run}.parquet",
        folder=directory("results/{subject}/archives/{method}/{run}"),
    log:
        "logs/{subject}/evolve.{method}.{run}.log",
    wildcard_constraints:
        method=r"seeds|guided|deepjanus|dlfuzz|deepmetis(-1vs[1-9]\d*)?",
        run=r"[1-9]\d*",
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(PLANS.evolve.search_minutes),
        gpu=GPU,
    params:
        settings=settings("evolve", PLANS.evolve.search_settings),
    message:
        "{wildcards.subject}: searching for new inputs ({wildcards.method}, run {wildcards.run})"
    script:
        "../../scripts/evolve.py"


# As the plan does for decide_kill, the targets and archives make a missing step look outdated.
checkpoint decide_new_kill:
    input:
        data=of(SUBJECTS.downloads),
        judges=[instance_file("{subject}", m, "judges.safetensors") for m in (ORIGINAL, "{mutant}")],
        errors=[instance_file("{subject}", m, "judges.npz") for m in (ORIGINAL, "{mutant}")],
        archives=of(PLANS.evolve.archives),
        pool=SEED_POOL,
        plan=MUTANT_PLAN,
        weak=WEAK_SET,
        targets=rules.score_mutants.output.targets,
    output:
        verdicts="results/{subject}/work/evolve/verdicts/{mutant}.json",
    log:
        "logs/{subject}/decide_new_kill.{mutant}.log",
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(PLANS.evolve.kill_minutes),
        gpu=GPU,
    params:
        settings=settings("decide_new_kill", PLANS.evolve.kill_settings),
    message:
        "{wildcards.subject}: deciding whether the new inputs kill {wildcards.mutant}"
    script:
        "../../scripts/decide_new_kill.py"


rule score_new_inputs:
    input:
        *map(of, PLANS.evolve.bisections()),
        of(PLANS.evolve.judges),
        archives=of(PLANS.evolve.archives),
        data=of(SUBJECTS.downloads),
        pool=SEED_POOL,
        plan=MUTANT_PLAN,
        weak=WEAK_SET,
        mutants=rules.score_mutants.output.mutants,
        scores=rules.score_mutants.output.scores,
        targets=rules.score_mutants.output.targets,
    output:
        kills="results/{subject}/kills.parquet",
        new_inputs="results/{subject}/new_inputs.parquet",
        tables=expand("results/{{subject}}/evolve/{table}", table=EVOLVE_TABLES),
    log:
        "logs/{subject}/score_new_inputs.log",
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(PLANS.evolve.kill_minutes),
        gpu=GPU,
    params:
        settings=settings("score_new_inputs", PLANS.evolve.kill_settings),
    message:
        "{wildcards.subject}: scoring the new inputs"
    script:
        "../../scripts/score_new_inputs.py"


rule export_augmented:
    input:
        data=of(SUBJECTS.downloads),
        new_inputs=rules.score_new_inputs.output.new_inputs,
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
        settings=settings("export_augmented", PLANS.evolve.instance_settings),
    message:
        "{wildcards.subject}: exporting the augmented test set"
    script:
        "../../scripts/export_augmented.py"
