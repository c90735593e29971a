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


def archive_files(wildcards):
    name, runs = evolving_subject(wildcards), range(1, EVOLVE.runs + 1)
    return [inputs_file(name, suite, run) for suite in evolve_suites(name) for run in runs]


def judges_and_errors(subject, mutants):
    return [file(subject, mutant) for mutant in mutants for file in (judges_file, errors_file)]


def judged_files(wildcards):
    name = evolving_subject(wildcards)
    return judges_and_errors(name, [ORIGINAL, *tried_mutants(name)])


def bisected_for_k(operator, suite):
    """The values that K of a range rests on, for each run of a suite. Untried ones get trained."""

    def files(wildcards):
        name = evolving_subject(wildcards)
        search = planned_searches(name).get(operator)
        targeted = {Mutant.parse(target).operator for target in target_mutants(name)}
        if operator not in targeted or not search.span or suite not in evolve_suites(name):
            return []
        enough = search.span.bisect(stored_verdict(checkpoints.judge_mutant, name, "train"))
        runs = [f"{suite}/{run}" for run in range(1, EVOLVE.runs + 1)]
        verdicts = [stored_verdict(checkpoints.judge_value, name, run) for run in runs]
        met = {mutant for killed in verdicts for mutant in search.span.path(killed, enough)}
        return judges_and_errors(name, sorted(met))

    return files


K_BISECTIONS = [
    bisected_for_k(operator, suite)
    for operator in BISECTED_OPERATORS
    for suite in dict.fromkeys([*EVOLVE.suites, "guided"])
]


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
