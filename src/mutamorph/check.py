"""The gate for a user's CI: the findings that are past the config's limits."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from mutamorph.config.check import CheckConfig
from mutamorph.errors import MutamorphError, some
from mutamorph.tables import open_table, read_notes, read_table


def check(limits: CheckConfig, tables: Sequence[str]) -> str:
    """Returns what passed, or raises with all that did not."""
    gates: dict[str, Callable[[Path, CheckConfig], Iterable[str]]] = {
        "relations": _failure_rates,
        "mutation_score": _score,
        "violations": _violations,
        "counterexamples": _counterexamples,
    }
    paths = list(map(Path, tables))
    found = [f"{p.parent.name}: {line}" for p in paths for line in gates[p.stem](p, limits)]
    if found:
        raise MutamorphError("The check failed.\n" + "\n".join(found))
    if not paths:
        return "Nothing was checked. Set check.max_failure_rate or check.min_mutation_score."
    return f"The check passed for {some(dict.fromkeys(p.parent.name for p in paths), 20)}."


def _failure_rates(path: Path, limits: CheckConfig) -> Iterator[str]:
    relations = read_table(path).sort_values("failure_rate", ascending=False, kind="stable")
    over = relations[relations["failure_rate"] > limits.max_failure_rate]
    if len(over):
        rates = (f"{row.relation} ({row.failure_rate:.2%})" for row in over.itertuples())
        yield f"more than {limits.max_failure_rate:.2%} of the sources fail under {some(rates)}."
    if len(untested := relations[relations["valid"] == 0]):
        yield f"no follow-up is valid under {some(untested['relation'])}, so nothing was tested."


def _score(path: Path, limits: CheckConfig) -> Iterator[str]:
    score = read_notes(path)["score"]
    if score is None:
        yield "there is no mutation score, because no mutant can be killed."
    elif score < limits.min_mutation_score:
        yield f"the mutation score is {score:.2f}, below {limits.min_mutation_score:.2f}."


def _counterexamples(path: Path, _limits: CheckConfig) -> list[str]:
    from mutamorph.report.discovery import broken_relations

    return broken_relations(path.parent)


def _violations(path: Path, _limits: CheckConfig) -> Iterator[str]:
    if open_table(path).metadata.num_rows:
        firsts = read_table(path, ["relation", "time"]).groupby("relation", observed=True)["time"]
        for rule, time in firsts.min().items():
            yield f"`{rule}` is broken, first at {time:g} s."
