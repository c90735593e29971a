import json
from pathlib import Path

from mutamorph.config.mutation import MUTANT_PATTERN
from mutamorph.mutation import search as mutant_search
from mutamorph.mutation.mutants import CONTROL, OPERATORS, ORIGINAL, Mutant
from mutamorph.mutation.specs import instance_spec, training_spec

MUTATION = CONFIG.mutation


def mutation_needs(name):
    """What a subject lacks for mutation analysis, or None."""
    subject = CONFIG.subjects[name]
    if not subject.model.has_layers:
        return "Mutation analysis needs a model that can be trained, not an exported file."
    if not PLAN.is_labelled(name):
        return "Mutation analysis needs labels for data.test."
    if name not in MUTATION.trained and not PLAN.is_labelled(name, "train"):
        return "Mutation analysis needs a labelled data.train, or instances in mutation.trained."
    return None


def mutation_targets(name):
    return [
        f"results/{name}/{table}.parquet" for table in ("mutation_score", "mutants", "weak_set")
    ]


def instance_file(subject, mutant, file):
    return f"results/{subject}/work/mutation/{mutant}/{file}"


def guides_file(subject, mutant):
    return instance_file(subject, mutant, "guides.safetensors")


def judges_file(subject, mutant):
    return instance_file(subject, mutant, "judges.safetensors")


def errors_file(subject, mutant):
    return instance_file(subject, mutant, "judges.npz")


def weak_file(subject):
    return f"results/{subject}/weak_set.parquet"


def plan_file(subject):
    return f"results/{subject}/work/mutation_plan.json"


def target_mutants(subject):
    """Each operator's target, and the control. It waits for the scores."""
    return read_checkpoint(checkpoints.score_mutants.get(subject=subject), "targets")["targets"]


def tried_mutants(subject):
    """Every configuration that was judged, the control too. It waits for the scores."""
    return read_checkpoint(checkpoints.score_mutants.get(subject=subject), "targets")["tried"]


def read_checkpoint(job, output):
    return json.loads(Path(getattr(job.output, output)).read_bytes())


def planned_searches(subject):
    return mutant_search.Plan.read(checkpoints.plan_mutants.get(subject=subject).output[0]).searches


def listed_errors(wildcards):
    searches = planned_searches(wildcards.subject).values()
    names = [ORIGINAL, CONTROL, *(name for search in searches for name in search.mutants)]
    return [errors_file(wildcards.subject, name) for name in names]


def stored_verdict(judge, subject, suite):
    """Whether a suite kills a mutant. It waits for the checkpoint `judge`."""

    def killed(mutant):
        return read_checkpoint(judge.get(subject=subject, mutant=mutant), "verdicts")[suite]

    return killed


def bisected_errors(operator, suite):
    """An input function of its own for each bisection, so that none waits for another."""

    def errors(wildcards):
        name = wildcards.subject
        search = planned_searches(name).get(operator)
        if search is None or search.span is None:
            return []
        killed = stored_verdict(checkpoints.judge_mutant, name, suite)
        return [errors_file(name, mutant) for mutant in search.span.path(killed)]

    return errors


BISECTED_OPERATORS = [
    operator for operator, kind in OPERATORS.items() if kind.number and MUTATION.search == "full"
]
BISECTIONS = [
    bisected_errors(operator, suite)
    for operator in BISECTED_OPERATORS
    for suite in mutant_search.SUITES
]


def checked_mutation_subject(wildcards):
    if needs := mutation_needs(wildcards.subject):
        sys.exit(f"mutamorph: error: subjects.{wildcards.subject}: {needs}")
    return wildcards.subject


def plan_mutants_settings(wildcards):
    name = checked_mutation_subject(wildcards)
    if name in MUTATION.trained:
        return settings("plan_mutants", given=list(MUTATION.trained[name].mutants))
    wanted = MUTATION.model_dump(include={"operators", "search", "judges", "guides", "killing"})
    return settings("plan_mutants", **instance_training(name), mutation=wanted)


def instance_training(name):
    return PLAN.training_settings(name) | {"subject": training_spec(CONFIG, name)}


def train_instances_settings(wildcards):
    name = checked_mutation_subject(wildcards)
    if trained := MUTATION.trained.get(name):
        own = {key: path for key, path in trained.mutants.items() if key == wildcards.mutant}
        given = {**dict(trained), "mutants": own or trained.mutants}
        subject = instance_spec(CONFIG, name)
        return settings("train_instances", subject=subject, given=given, guides=MUTATION.guides)
    count = getattr(MUTATION, wildcards.role)
    return settings("train_instances", **instance_training(name), count=count)


def measure_instances_settings(wildcards):
    name = wildcards.subject
    wanted = PLAN.subject_settings(name, "train", "test") | {"subject": instance_spec(CONFIG, name)}
    return settings("measure_instances", **wanted)


def instance_minutes(wildcards):
    name = wildcards.subject
    if name in MUTATION.trained:
        return 30
    passes = 5 * PLAN.count(name, "train") * CONFIG.subjects[name].recipe.epochs
    return PLAN.minutes(name, passes * getattr(MUTATION, wildcards.role))


def measuring_minutes(wildcards):
    name = wildcards.subject
    inputs = sum(PLAN.count(name, split) for split in CONFIG.subjects[name].data.splits)
    return PLAN.minutes(name, inputs * getattr(MUTATION, wildcards.role))
