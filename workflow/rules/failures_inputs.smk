FAILURE_TABLES = ("sources", "relations", "failures")


def failures_targets(name):
    return [f"results/{name}/{table}.parquet" for table in FAILURE_TABLES]


def shard_settings(script, wildcards, **more):
    name = wildcards.subject
    shard = [int(wildcards.shard), PLAN.shards(name)]
    return settings(script, **(PLAN.followup_settings(name) | more), shard=shard)


def predict_settings(wildcards):
    # The other splits may supply the class names.
    splits = ["test"] if CONFIG.subjects[wildcards.subject].data.classes else SPLITS
    return shard_settings("predict", wildcards, **PLAN.subject_settings(wildcards.subject, *splits))


def validator_settings(wildcards):
    name = wildcards.subject
    validity = CONFIG.validity_of(name).model_dump(exclude={"false_alarm"})
    split = "train" if CONFIG.subjects[name].data.train else "test"
    return settings("fit_validator", **PLAN.data_settings(name, split), split=split, **validity)


def judge_settings(wildcards):
    name = wildcards.subject
    return settings(
        "judge",
        **PLAN.data_settings(name, "test"),
        relations=CONFIG.relations_of(name),
        false_alarm=CONFIG.validity_of(name).false_alarm,
        tolerance=CONFIG.subjects[name].tolerance,
        bucket=CONFIG.subjects[name].bucket,
    )


def shard_minutes(wildcards):
    name = wildcards.subject
    return PLAN.minutes(name, PLAN.passes(name) / PLAN.shards(name))


def training_minutes(wildcards):
    name = wildcards.subject
    return PLAN.minutes(name, 5 * PLAN.count(name, "train") * CONFIG.subjects[name].recipe.epochs)
