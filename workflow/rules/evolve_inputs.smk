EVOLVE = CONFIG.evolve
EVOLVE_TABLES = [
    *expand(
        "{table}.{format}",
        table=["runs", "summary", "comparisons", "leave_one_out_runs", "leave_one_out"],
        format=["parquet", "csv"],
    ),
    "summary.tex",
    "leave_one_out.tex",
]
# For time limits: generous figures for one search.
GUIDED_PASSES = 50_000


def evolve_needs(name):
    """What a subject lacks for the search, or None."""
    if needs := mutation_needs(name):
        return needs
    if CONFIG.subjects[name].data.modality != "image":
        return "The search for new inputs needs images."
    if not PLAN.is_labelled(name, pool_split(name)):
        return f"The search for new inputs needs a labelled data.{pool_split(name)} to seed from."
    return None


def evolve_targets(name):
    files = ["kills", "new_inputs", "evolve/summary", "evolve/leave_one_out"]
    return [f"results/{name}/{file}.parquet" for file in files]


def pool_split(name):
    return EVOLVE.pool or ("train" if PLAN.is_labelled(name, "train") else "validation")


def pool_file(subject):
    return f"results/{subject}/work/evolve/pool.parquet"


def inputs_file(subject, suite, run):
    return f"results/{subject}/work/evolve/{suite}/{run}.parquet"


def evolve_suites(name):
    """DLFuzz attacks the order of classes, which other tasks lack."""
    is_classifier = CONFIG.subjects[name].task == "classification"
    return [suite for suite in EVOLVE.suites if is_classifier or suite != "dlfuzz"] or ["guided"]


def evolving_subject(wildcards):
    if needs := evolve_needs(wildcards.subject):
        sys.exit(f"mutamorph: error: subjects.{wildcards.subject}: {needs}")
    return wildcards.subject


def validator_files(wildcards):
    name = evolving_subject(wildcards)
    return PLAN.validator(name) + PLAN.calibration(name)


def judged_files(wildcards):
    name = evolving_subject(wildcards)
    tried = [ORIGINAL, *tried_mutants(name)]
    runs = range(1, EVOLVE.runs + 1)
    return {
        "judges": [judges_file(name, mutant) for mutant in tried],
        "errors": [errors_file(name, mutant) for mutant in tried],
        "archives": [
            inputs_file(name, suite, run) for suite in evolve_suites(name) for run in runs
        ],
    }


def instance_settings(name):
    return PLAN.subject_settings(name, *SPLITS) | {"subject": instance_spec(CONFIG, name)}


def choose_seeds_settings(wildcards):
    name = wildcards.subject
    pool = {
        "split": pool_split(name),
        "size": EVOLVE.pool_size,
        "shortlist": EVOLVE.guided.shortlist,
        "tolerance": EVOLVE.tolerance,
    }
    false_alarm = search_false_alarm(name)
    subject = PLAN.subject_settings(name, *SPLITS)
    return settings("choose_seeds", **subject, pool=pool, false_alarm=false_alarm)


def search_false_alarm(name):
    return max(CONFIG.validity_of(name).false_alarm, EVOLVE.false_alarm)


def evolve_settings(wildcards):
    name = wildcards.subject
    section = "guided" if wildcards.suite in ("seeds", "guided") else "deepmetis"
    own = EVOLVE.model_dump(include={"genome", section}, exclude={"deepmetis": {"instances"}})
    if wildcards.suite == "deepmetis" and EVOLVE.deepmetis.instances:
        own["deepmetis"]["instances"] = EVOLVE.deepmetis.instances[0]
    false_alarm = search_false_alarm(name)
    return settings("evolve", **instance_settings(name), evolve=own, false_alarm=false_alarm)


def judge_kills_settings(wildcards):
    name, suites = wildcards.subject, evolve_suites(wildcards.subject)
    main = "guided" if "guided" in suites else suites[0]
    return settings(
        "judge_kills", **instance_settings(name), killing=MUTATION.killing, main_suite=main
    )


def evolve_minutes(wildcards):
    published = EVOLVE.deepmetis
    passes = published.population * published.generations * (MUTATION.guides + 1)
    if wildcards.suite in ("seeds", "guided", "dlfuzz"):
        passes = GUIDED_PASSES
    return PLAN.minutes(wildcards.subject, passes * (len(MUTATION.operators) + 1))


def judge_kills_minutes(wildcards):
    inputs = 50 * len(EVOLVE.suites) * EVOLVE.runs * len(MUTATION.operators)
    return PLAN.minutes(wildcards.subject, inputs * MUTATION.judges * 10 * len(MUTATION.operators))
