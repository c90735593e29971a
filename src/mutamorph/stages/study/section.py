"""The report's section on the composite-relation study."""

import pandas as pd

from mutamorph.core.words import clip, count, percent
from mutamorph.relations.kinds import family_of
from mutamorph.report.blocks import Block, Code, Home, Section, Table, Text
from mutamorph.stages.study.composites import GAINS
from mutamorph.stages.study.figures import KINDS, TITLES, charts
from mutamorph.stages.study.result import Study
from mutamorph.tables import ResultTable

_MOST_ROWS, _LONGEST_FRAGMENT = 10, 4000


def section(study: Study, home: Home) -> Section:
    figures, composites, suite = dict(charts(study)), study["composites"], study["suite"]
    result = Section("Combined changes", [])

    def add(chart: str | None, *blocks: Block) -> None:
        result.blocks += [*([figures[chart]] if chart in figures else []), *blocks]

    if composites["failures"].any():
        result.findings.append(_suite_finding(suite, len(composites)))
        add("suite", Code(clip(study.suite, _LONGEST_FRAGMENT)))
        if len(suite) < len(composites):
            path = home.at("study/suite.yaml", "suite")
            result.advice.append(f"For a fast gate in CI, test the recommended suite: {path}.")
    else:
        result.findings.append(
            "No change caused a failure, so none can be recommended over another."
        )
    longer = composites[composites["strength"] > 1]
    if longer["failures"].any():
        result.findings.append(_shortest_finding(longer))
        add(None, _causes(composites))
    if longer.empty:
        result.advice.append("Set `relations.strength` to 2 or more to study composites.")
    elif len(compared := longer.dropna(subset=GAINS)):
        result.findings.append(_gain_finding(compared))
    else:
        add(None, Text("To compare composites with their components, list those too."))
    add("validity", _strengths(study["strengths"]))
    add("gains")
    add("overlap")
    if "order" in figures:
        add("order", _orderings(study["order"]))
    if "complementarity" in figures:
        add("complementarity", _correlations(study.tables["correlations"]))
    if "augmentation" in figures:
        _add_augmentation(result, study.tables["augmentation"], home)
        add("augmentation")
    if "budget" in figures:
        add("budget", Text(study.tables["budget"].notes["summary"]))
    if study.needs:
        add(None, Text(study.needs))
    return result


def _percent(share: float) -> str:
    return "" if pd.isna(share) else percent(share)


def _number(values: pd.Series, form: str) -> pd.Series:
    return values.map(lambda value: "" if pd.isna(value) else format(value, form))


def _suite_finding(suite: pd.DataFrame, relations: int) -> str:
    last, size = suite.iloc[-1], f"{len(suite):,} of the {count(relations, 'change')}"
    if last[["chosen_on", "held_out_types"]].isna().any():
        return "Too few inputs fail to choose a suite on half of them and check it on the rest."
    return (
        f"A suite of {size} finds {last['held_out_types']:.0%} of the kinds of failure, on inputs "
        f"that it was not chosen on. A random suite finds {last['random_types']:.0%}."
    )


def _shortest_finding(longer: pd.DataFrame) -> str:
    share = 1 - longer["minimal"].sum() / longer["failures"].sum()
    return f"{percent(share)} of the failures under combined changes also occur with fewer steps."


def _gain_finding(compared: pd.DataFrame) -> str:
    gain = 100 * compared["dfr_best"].mean()
    return (
        f"On average a combination's failure rate is {abs(gain):.2f} points "
        f"{'above' if gain >= 0 else 'below'} that of its strongest step."
    )


def _causes(composites: pd.DataFrame) -> Table:
    rows = composites[composites["explained"] > 0].nlargest(_MOST_ROWS, "explained")
    columns = {
        "Shortest failing change": rows["relation"],
        "Inputs": rows["minimal"],
        "Failures that shorten to it": rows["explained"],
        "Share": (rows["explained"] / composites["failures"].sum()).map(percent),
    }
    caption = "Where to start debugging. `study/shortest.parquet` has a row for every failure."
    return Table(pd.DataFrame(columns), caption)


def _strengths(strengths: pd.DataFrame) -> Table:
    shares = {"valid_share": "Not too distorted", "failure_rate": "Failure rate"}
    shares["fault_type_share"] = "Kinds of failure"
    columns = {"Steps": strengths["strength"], "Changes": strengths["relations"]}
    columns |= {title: strengths[column].map(_percent) for column, title in shares.items()}
    known = [gain for gain in GAINS if strengths[gain].notna().any()]
    columns |= {TITLES[gain]: _number(100 * strengths[gain], "+.2f") for gain in known}
    caption = "Means over the changes." + " Differences are percentage points." * bool(known)
    return Table(pd.DataFrame(columns), caption)


def _orderings(order: pd.DataFrame) -> Table:
    rows = order.assign(gap=order["highest_rate"] - order["lowest_rate"]).nlargest(5, "gap")
    columns = {
        "Most failing order": rows["most_failing"],
        "Highest rate": rows["highest_rate"].map(percent),
        "Least failing order": rows["least_failing"],
        "Lowest rate": rows["lowest_rate"].map(percent),
    }
    return Table(pd.DataFrame(columns), "The sets of components whose order matters most.")


def _correlations(table: ResultTable) -> Table:
    rows, notes = table.frame, table.notes
    columns = {
        "Steps": rows["strength"],
        "Against": rows["gain"].map(TITLES),
        "Sets": rows["sets"],
        "Spearman's rho": _number(rows["spearman"], ".2f"),
        "p": _number(rows["p_value"], ".2g"),
    }
    caption = (
        f"Does delta M predict the gain? The principal components hold {notes['explained']:.0%} of "
        f"the variance of {count(notes['features'], 'feature')}. Sets share components, so p "
        "overstates the evidence."
    )
    return Table(pd.DataFrame(columns), caption)


def _add_augmentation(result: Section, table: ResultTable, home: Home) -> None:
    rows, notes = table.frame.copy(), table.notes
    for column in ("verdict", "reason"):
        rows[column] = rows.get(column, pd.Series("", rows.index)).fillna("")
    columns = {"Training": rows["model"], "Relations": rows["relations"].map(KINDS)}
    if notes["metric"]:
        columns[f"Clean {notes['metric']}"] = _number(rows["clean"], ".4g")
    titles = {"failure_rate": "Failure rate"}
    if notes["draws"] > 1:
        titles |= {"lowest_draw": "Lowest draw", "highest_draw": "Highest draw"}
    columns |= {title: rows[column].map(percent) for column, title in titles.items()}
    caption = f"Augmented training: one model each, on {count(notes['draws'], 'seeded sample')}."
    kind = rows["relations"].iloc[-1]
    tested = KINDS[kind]
    if held_out := notes.get("held_out"):
        kind, ladders = "held-out", ", ".join(dict.fromkeys(map(family_of, held_out)))
        tested = f"the held-out levels of {ladders}"
        caption = (
            f"Training aimed at {', '.join(notes['trained'])} and held out {', '.join(held_out)}. "
            f"All figures come from {count(len(notes['sources']), 'test input')} that neither "
            "chose those ladders nor trained the models."
        )
    result.blocks.append(Table(pd.DataFrame(columns | {"Verdict": rows["verdict"]}), caption))
    rows = rows[rows["relations"] == kind]
    before, tuned = rows.iloc[0], rows.iloc[1:].sort_values("failure_rate", kind="stable")
    better = tuned[tuned["verdict"] == "better"]
    best = (better if len(better) else tuned).iloc[0]
    finding = (
        f"With {best['model']} training, the failure rate under {tested} went from "
        f"{percent(before['failure_rate'])} to {percent(best['failure_rate'])}"
    )
    if notes["metric"]:
        finding += (
            f", and clean {notes['metric']} from {before['clean']:.4g} to {best['clean']:.4g}"
        )
    reason = f"{best['verdict']}: {best['reason']}" if best["reason"] else best["verdict"]
    result.findings.insert(0, f"{finding}. The verdict is {reason or 'unclear'}.")
    if len(better):
        weights = home.at(f"study/{best['model']}.safetensors", "models")
        how = "for longer" if best["model"] == "plain" else f"with {best['model']} augmentation"
        result.advice.insert(
            0,
            f"Train {how}, or copy the new weights, {weights}, and name the "
            "copy as `model.weights`.",
        )
