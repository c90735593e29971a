include: "mutation_inputs.smk"


wildcard_constraints:
    mutant=MUTANT_PATTERN,
    role="guides|judges",


checkpoint plan_mutants:
    input:
        lambda w: PLAN.downloads(w.subject),
    output:
        plan_file("{subject}"),
    log:
        "logs/{subject}/plan_mutants.log",
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
        gpu=GPU,
    params:
        settings=plan_mutants_settings,
    message:
        "{wildcards.subject}: listing the mutants"
    script:
        "../../scripts/plan_mutants.py"


rule train_instances:
    input:
        lambda w: PLAN.downloads(w.subject),
        # The cost is printed first, yet a new plan retrains nothing.
        ancient(plan_file("{subject}")),
    output:
        instance_file("{subject}", "{mutant}", "{role}.safetensors"),
    log:
        "logs/{subject}/train_instances.{mutant}.{role}.log",
    conda:
        "../../envs/networks.yaml"
    threads: lambda w: CONFIG.subjects[w.subject].recipe.threads
    resources:
        mem_mb=growing(4000),
        runtime=growing(instance_minutes),
        gpu=GPU,
    params:
        settings=train_instances_settings,
    message:
        "{wildcards.subject}: getting the {wildcards.role} of {wildcards.mutant}"
    script:
        "../../scripts/train_instances.py"


rule measure_instances:
    input:
        lambda w: PLAN.downloads(w.subject),
        weights=instance_file("{subject}", "{mutant}", "{role}.safetensors"),
    output:
        instance_file("{subject}", "{mutant}", "{role}.npz"),
    log:
        "logs/{subject}/measure_instances.{mutant}.{role}.log",
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(measuring_minutes),
        gpu=GPU,
    params:
        settings=measure_instances_settings,
    message:
        "{wildcards.subject}: running the {wildcards.role} of {wildcards.mutant}"
    script:
        "../../scripts/measure_instances.py"


rule pick_weak_set:
    input:
        instance_file("{subject}", ORIGINAL, "guides.npz"),
    output:
        weak_file("{subject}"),
    log:
        "logs/{subject}/pick_weak_set.log",
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(10),
    params:
        settings=lambda w: settings(
            "pick_weak_set", weak=MUTATION.weak, task=CONFIG.subjects[w.subject].task
        ),
    message:
        "{wildcards.subject}: picking the weak test set"
    script:
        "../../scripts/pick_weak_set.py"


# While a job waits on a checkpoint, Snakemake runs a missing step only if that step has an input
# newer than the job's old output. The plan is such an input: it changes with all that steers a
# bisection besides the errors and the weak set.
checkpoint judge_mutant:
    input:
        plan=plan_file("{subject}"),
        errors=[errors_file("{subject}", name) for name in (ORIGINAL, "{mutant}")],
        weak=weak_file("{subject}"),
    output:
        verdicts=instance_file("{subject}", "{mutant}", "verdicts.json"),
    log:
        "logs/{subject}/judge_mutant.{mutant}.log",
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(10),
    params:
        settings=lambda w: settings("judge_mutant", killing=MUTATION.killing),
    message:
        "{wildcards.subject}: judging {wildcards.mutant}"
    script:
        "../../scripts/judge_mutant.py"


checkpoint score_mutants:
    input:
        *BISECTIONS,
        listed_errors,
        plan=plan_file("{subject}"),
        weak=weak_file("{subject}"),
    output:
        scores="results/{subject}/mutation_score.parquet",
        mutants="results/{subject}/mutants.parquet",
        targets="results/{subject}/work/mutation_targets.json",
    log:
        "logs/{subject}/score_mutants.log",
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    params:
        settings=lambda w: settings(
            "score_mutants",
            killing=MUTATION.killing,
            drop_unstable=MUTATION.drop_unstable,
            task=CONFIG.subjects[w.subject].task,
        ),
    message:
        "{wildcards.subject}: scoring the test set against the mutants"
    script:
        "../../scripts/score_mutants.py"
