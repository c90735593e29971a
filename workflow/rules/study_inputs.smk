from mutamorph.config.study import AugmentationConfig, BudgetConfig

STUDY = CONFIG.study
AUGMENTATION = STUDY.augmentation or AugmentationConfig()
BUDGET = STUDY.budget or BudgetConfig()
STUDY_CAPTION = "../report/study.rst"
STUDY_TABLES = {
    "analysis": ("composites", "strengths", "order", "suite"),
    "complementarity": ("complementarity", "correlations"),
    "augmentation": ("augmentation", "augmentation_draws"),
    "budget": ("budget",),
}


def study_files(part, suffix="parquet", name="{subject}"):
    return [f"results/{name}/study/{table}.{suffix}" for table in STUDY_TABLES[part]]


def study_sheets(part):
    return [report(file, STUDY_CAPTION, category="{subject}") for file in study_files(part, "csv")]


def augmentation_needs(name):
    if not CONFIG.subjects[name].model.has_layers:
        return "Augmented training needs a model that can be trained, not an exported file."
    if not PLAN.is_labelled(name, "train"):
        return "Augmented training needs a labelled `data.train`."
    return None


def has_components(name):
    """Whether some composite is tested together with all of its single relations."""
    relations = CONFIG.relations_of(name)
    if relations.composites is None:
        return relations.count > len(relations.names)
    listed = set(relations.composites)
    return any("+" in composite and listed >= set(composite.split("+")) for composite in listed)


def study_parts(name):
    wanted = {
        "analysis": True,
        "complementarity": has_components(name),
        "augmentation": STUDY.augmentation and not augmentation_needs(name),
        "budget": STUDY.budget,
    }
    return [part for part, is_wanted in wanted.items() if is_wanted]


def study_tables(name):
    return [file for part in study_parts(name) for file in study_files(part, name=name)]


def study_targets(name):
    others = ("study/suite.yaml", "study/figures", "work/study.json")
    return study_tables(name) + [f"results/{name}/{file}" for file in others]


def judged_inputs(wildcards):
    name = wildcards.subject
    judged = [f"results/{name}/{table}.parquet" for table in ("sources", "relations")]
    return {**PLAN.measurements(name), "judged": judged}


def evidence_megabytes(wildcards):
    return 1000 + PLAN.passes(wildcards.subject) / 30_000


def analysis_settings(wildcards):
    name = wildcards.subject
    is_alone = len(CONFIG.subjects) == 1 and not CONFIG.subjects[name].relations
    return settings("analyse", suite=STUDY.suite, seed=CONFIG.seed, name=None if is_alone else name)


def single_relations(name):
    return CONFIG.relations_of(name).model_copy(update={"strength": 1, "composites": None})


def extractor_files(wildcards):
    name = wildcards.subject
    extractor = STUDY.extractors.get(name)
    if extractor is None:
        return PLAN.trained(name)
    return [f"results/{name}/work/extractor.safetensors"] if extractor.is_trained_here else []


def extractor_recipe(name):
    return STUDY.extractors[name].training or CONFIG.subjects[name].recipe


def extractor_spec(name, trained=None):
    extractor = STUDY.extractors[name]
    network = {"model": extractor.model, "preprocess": extractor.preprocess}
    return CONFIG.subject_spec(name, trained).model_copy(update=network)


def extractor_training_settings(wildcards):
    name = wildcards.subject
    own = {"subject": extractor_spec(name), "training": extractor_recipe(name)}
    return settings("train", **PLAN.training_settings(name) | own)


def embed_settings(wildcards):
    name = wildcards.subject
    values = PLAN.subject_settings(name, "test")
    if extractor := STUDY.extractors.get(name):
        values["subject"] = extractor_spec(name, next(iter(extractor_files(wildcards)), None))
    relations = single_relations(name).without_expectations()
    return settings(
        "embed", **values, relations=relations, extractor=extractor, dimensions=STUDY.dimensions
    )


def embed_passes(name):
    return PLAN.count(name) * (single_relations(name).count + 1)


def augmented_models(name):
    """A model that the workflow trained is its own plain counterpart."""
    files = {
        method: f"results/{name}/study/{method}.safetensors" for method in AUGMENTATION.methods
    }
    return {"plain": [*PLAN.trained(name), f"results/{name}/study/plain.safetensors"][0], **files}


def augmented_settings(wildcards):
    name = wildcards.subject
    if need := augmentation_needs(name):
        sys.exit(f"mutamorph: error: {name}: {need}")
    relations = single_relations(name)
    return settings("train_augmented", **PLAN.training_settings(name), relations=relations)


def augmented_minutes(wildcards):
    variants = single_relations(wildcards.subject).count + 1
    return training_minutes(wildcards) * (variants if wildcards.method == "offline" else 1)


def judging_settings(script, name, **more):
    """For a job that runs the model on follow-ups of its own choice."""
    subject = CONFIG.subjects[name]
    values = PLAN.subject_settings(name, *(["test"] if subject.data.classes else SPLITS))
    limits = {"tolerance": subject.tolerance, "bucket": subject.bucket}
    false_alarm = CONFIG.validity_of(name).false_alarm
    return settings(script, **values, **limits, false_alarm=false_alarm, **more)


def comparison_settings(wildcards):
    name = wildcards.subject
    return judging_settings(
        "compare_augmented", name, relations=single_relations(name), augmentation=AUGMENTATION
    )


def comparison_passes(name):
    sources = min(PLAN.count(name), AUGMENTATION.sources or PLAN.count(name))
    relations = single_relations(name).count + AUGMENTATION.composites
    return len(augmented_models(name)) * (
        PLAN.count(name) + AUGMENTATION.draws * sources * relations
    )


def budget_settings(wildcards):
    name = wildcards.subject
    return judging_settings(
        "spend_budget", name, relations=CONFIG.relations_of(name), budget=BUDGET
    )


def budget_passes(name):
    return BUDGET.passes_for(PLAN.count(name))


def figure_settings(wildcards):
    name = wildcards.subject
    needs = list(filter(None, [STUDY.augmentation and augmentation_needs(name)]))
    return settings("draw_study", parts=study_parts(name), needs=needs)
