from mutamorph.core.settings import NAME_PATTERN
from mutamorph.stages.mutation.mutants import ORIGINAL
from mutamorph.stages.mutation.plan import instance_file

MUTANT_PLAN = "results/{subject}/work/mutation_plan.json"
WEAK_SET = "results/{subject}/weak_set.parquet"


wildcard_constraints:
    mutant=NAME_PATTERN,
    role="guides|judges",


checkpoint plan_mutants:
    input:
        of(SUBJECTS.downloads),
    output:
        MUTANT_PLAN,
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
        settings=settings("plan_mutants", PLANS.mutation.plan_settings),
    message:
        "{wildcards.subject}: listing the mutants"
    script:
        "../../scripts/plan_mutants.py"


rule train_instances:
    input:
        of(SUBJECTS.downloads),
        # The cost is printed first, yet a new plan retrains nothing.
        ancient(MUTANT_PLAN),
    output:
        instance_file("{subject}", "{mutant}", "{role}.safetensors"),
    log:
        "logs/{subject}/train_instances.{mutant}.{role}.log",
    conda:
        "../../envs/networks.yaml"
    threads: of(SUBJECTS.training_threads)
    resources:
        mem_mb=growing(4000),
        runtime=growing(PLANS.mutation.train_minutes),
        gpu=GPU,
    params:
        settings=settings("train_instances", PLANS.mutation.train_settings),
    message:
        "{wildcards.subject}: getting the {wildcards.role} of {wildcards.mutant}"
    script:
        "../../scripts/train_instances.py"


rule measure_instances:
    input:
        of(SUBJECTS.downloads),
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
        runtime=growing(PLANS.mutation.measure_minutes),
        gpu=GPU,
    params:
        settings=settings("measure_instances", PLANS.mutation.instance_settings),
    message:
        "{wildcards.subject}: running the {wildcards.role} of {wildcards.mutant}"
    script:
        "../../scripts/measure_instances.py"


rule pick_weak_set:
    input:
        instance_file("{subject}", ORIGINAL, "guides.npz"),
    output:
        WEAK_SET,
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
        settings=settings("pick_weak_set", PLANS.mutation.weak_settings),
    message:
        "{wildcards.subject}: picking the weak test set"
    script:
        "../../scripts/pick_weak_set.py"


# While a job waits on a checkpoint, Snakemake runs a missing step only if that step has an input
# newer than the job's old output. The plan is such an input: it changes with all that steers a
# bisection besides the errors and the weak set.
checkpoint decide_kill:
    input:
        plan=MUTANT_PLAN,
        errors=[instance_file("{subject}", name, "judges.npz") for name in (ORIGINAL, "{mutant}")],
        weak=WEAK_SET,
    output:
        verdicts=instance_file("{subject}", "{mutant}", "verdicts.json"),
    log:
        "logs/{subject}/decide_kill.{mutant}.log",
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(10),
    params:
        settings=settings("decide_kill", PLANS.mutation.killing_settings),
    message:
        "{wildcards.subject}: deciding which suites kill {wildcards.mutant}"
    script:
        "../../scripts/decide_kill.py"


checkpoint score_mutants:
    input:
        *map(of, PLANS.mutation.bisections()),
        of(PLANS.mutation.listed_errors),
        plan=MUTANT_PLAN,
        weak=WEAK_SET,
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
        settings=settings("score_mutants", PLANS.mutation.score_settings),
    message:
        "{wildcards.subject}: scoring the test set against the mutants"
    script:
        "../../scripts/score_mutants.py"
