from mutamorph.errors import suggest
from mutamorph.prioritize.roles import learning_split, shard_count

RANK_RESULTS = ("ranking.parquet", "ranking_quality.parquet", "labelling_queue.csv")
# For time limits: what full PRIMA takes, which `auto` grants only to the smallest models.
RANK_PASSES = {"auto": 300, "light": 300, "full": 1700}

for unknown in CONFIG.ranking.subjects.keys() - CONFIG.subjects.keys():
    remedy = suggest(unknown, CONFIG.subjects)
    sys.exit(f"mutamorph: error: ranking.subjects: '{unknown}' is no subject. {remedy}")


def rank_targets(name):
    own = CONFIG.ranking.of(name)
    files = [
        *RANK_RESULTS,
        "work/rank/curves.parquet",
        *(f"queues/{batch}.csv" for batch in own.batches),
    ]
    return [f"results/{name}/{file}" for file in files]


def rank_needs(name):
    """With any other features, even a subject without labels gets a label-free ranking."""
    if CONFIG.ranking.measuring.features != ["neighbours"]:
        return None
    if not any(PLAN.is_labelled(name, split) for split in SPLITS):
        return "Neighbours need labelled inputs. Add some, or more groups to `ranking.features`."


def ranker_files(name):
    return [f"results/{name}/ranker/basis", f"results/{name}/ranker/ranker.json"]


def rank_shards(name, split):
    return shard_count(PLAN.count(name, split), CONFIG.shard_size)


def feature_files(name, split=None):
    """Those of a split; by default, of the one that the ranker learns from."""
    split = split or learning_split(CONFIG.subjects[name].data)
    shards = range(rank_shards(name, split))
    return [f"results/{name}/work/rank/{split}-{shard}.parquet" for shard in shards]


def sampled_validator(name):
    return PLAN.validator(name) if CONFIG.ranking.followups else []


def measuring_settings(script, name, **more):
    mutants = CONFIG.ranking.of(name).mutants
    return settings(script, **PLAN.subject_settings(name, *SPLITS), mutants=mutants, **more)


def feature_settings(wildcards):
    name, split = wildcards.subject, wildcards.split
    return measuring_settings(
        "rank_features",
        name,
        split=split,
        relations=CONFIG.relations_of(name),
        followups=CONFIG.ranking.followups,
        shard=[int(wildcards.shard), rank_shards(name, split)],
    )


def ranker_settings(script, **more):
    return settings(script, ranker=CONFIG.ranking.ranker, seed=CONFIG.seed, **more)


def batch_settings(wildcards):
    name, batches = wildcards.subject, CONFIG.ranking.of(wildcards.subject).batches
    if wildcards.batch not in batches:
        raise MutamorphError(f"Add '{wildcards.batch}' to ranking.subjects.{name}.batches.")
    return measuring_settings("rank_batch", name, batch=batches[wildcards.batch])


def basis_minutes(wildcards):
    name, data = wildcards.subject, CONFIG.subjects[wildcards.subject].data
    return PLAN.minutes(name, 2 * sum(PLAN.count(name, split) for split in data.splits))


def feature_minutes(wildcards):
    name, split, ranking = wildcards.subject, wildcards.get("split", "test"), CONFIG.ranking
    inputs = PLAN.count(name, split) / rank_shards(name, split) * (1 + ranking.followups)
    return PLAN.minutes(name, inputs * RANK_PASSES[ranking.prima.setting])


def feature_threads(wildcards):
    name = wildcards.subject
    return threads_among(len({*feature_files(name), *feature_files(name, "test")}))


def ranking_memory(wildcards):
    name = wildcards.subject
    inputs = sum(
        PLAN.count(name, split) for split in {"test", learning_split(CONFIG.subjects[name].data)}
    )
    return 1500 + inputs * (1 + CONFIG.ranking.followups) / 100
