"""Rule files: one `condition -> consequence`, or a bare consequence, a line."""

import logging
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from mutamorph.core.delimited import read_text
from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.core.files import StrPath
from mutamorph.stages.traces.expressions import Node, nanoseconds, parse_expression
from mutamorph.stages.traces.times import SECOND, UNITS, unit_named

logger = logging.getLogger(__name__)
_QUOTES = str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''")
_SYMBOLS = str.maketrans({"\N{MINUS SIGN}": "-", "\xa0": " ", "≤": "<=", "≥": ">=", "≠": "!="})
# mmpy pastes values into a rule, so its users compare text as "out:mode" == "on".
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_TOKEN = re.compile(
    rf"""(?P<pasted>["'](?=(?:in|out):[\w-]+["']))?
    (?P<side>(?:(?:source|followup)\.)?(?:in|out)):\s*(?:"(?P<quoted>[^"]+)"|(?P<name>[\w-]+))
    (?(pasted)["'])
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|(?P<arrow>->|→)|(?P<comment>\#.*)
    |(?P<amount>{_NUMBER})\s*(?P<unit>{"|".join(UNITS)})(?=\s*[,)])
    |(?P<keyword>(?:and|or|not|in|is|if|else)\b)|\w+|.""",
    re.VERBOSE | re.IGNORECASE,
)
_CLAUSE = re.compile(
    rf"\b(within|for)\s+(?:at\s+least\s+)?({_NUMBER})\s*([^\W\d]*)\s*$", re.IGNORECASE
)


@dataclass(frozen=True)
class Rule:
    text: str
    origin: str
    comment: str
    """What the file says above or beside the rule."""
    ports: tuple[str, ...]
    condition: Node | None
    consequence: Node


def read_rules(path: StrPath, ports: Collection[str]) -> list[Rule]:
    return parse_rules(read_text(path).split("\n"), ports, str(path))


def parse_rules(lines: Iterable[str], ports: Collection[str], source: str = "rules") -> list[Rule]:
    rules: dict[tuple[object, ...], Rule] = {}
    comment = ""
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#"):
            comment = line.lstrip("# ")
            continue
        origin = f"{source}, line {number}"
        try:
            rule = _parse_rule(line.translate(_QUOTES), ports, origin, comment)
        except MutamorphError as error:
            raise MutamorphError(f"{origin}: in {line!r:.100}, {error}") from None
        meaning = rule.condition, rule.consequence
        if (first := rules.setdefault(meaning, rule)) is not rule:
            logger.warning(f"{origin} repeats {first.origin}. Was another rule meant?")
    if not rules:
        raise MutamorphError(f"{source} holds no rule. Write one, such as in:a == 1 -> out:b > 0.")
    return list(rules.values())


def _parse_rule(line: str, ports: Collection[str], origin: str, comment: str) -> Rule:
    used: dict[str, str] = {}
    # For the rule and each open bracket, the text on each side of an arrow.
    levels, position = [[""]], 0
    line = line.replace("\n", " ")
    while token := _TOKEN.match(line, position):
        position, word = token.end(), token[0]
        if token["comment"]:
            line, comment, word = line[: token.start()].rstrip(), word.lstrip("# "), ""
        elif token["arrow"]:
            if len(levels[-1]) > 1:
                raise MutamorphError("there is more than one '->'. Join the conditions with 'and'.")
            levels[-1].append(word := "")
        elif token["side"]:
            port, surplus = _find_port(token, ports)
            position -= surplus
            word = f" {used.setdefault(port, f'_port{len(used)}_')} "
        elif token["unit"]:
            word = repr(float(token["amount"]) * (unit_named(token["unit"]) or 0) / SECOND)
        elif word in ",)]" and len(levels) > 1:
            sides = levels.pop()
            word = (f" implies({sides[0]}, {sides[1]})" if sides[1:] else sides[0]) + word
        elif not token["text"]:
            word = word.lower() if token["keyword"] else word.translate(_SYMBOLS)
        levels[-1][-1] += word
        if token[0] in "([" or (token[0] == "," and word != ","):
            levels.append([""])
    if len(levels) > 1:
        raise MutamorphError("this is no expression: a bracket is not closed.")
    names = {identifier: port for port, identifier in used.items()}
    condition, consequence = _parse_sides(levels[0], names)
    if not used:
        raise MutamorphError("no port is read, so nothing is checked. Write in:NAME or out:NAME.")
    return Rule(line, origin, comment, tuple(used), condition, consequence)


def _parse_sides(sides: list[str], names: dict[str, str]) -> tuple[Node | None, Node]:
    text, lasting = _take_clause(sides[-1], "for")
    text, within = _take_clause(text, "within")
    consequence = parse_expression(text, names)
    if within or lasting:
        consequence = Node("within", (consequence,), (within, lasting))
    if len(sides) == 1:
        first, *rest = consequence.operands if consequence.operation == "implies" else [consequence]
        return (first, rest[0]) if rest else (None, first)
    text, lasted = _take_clause(sides[0], "for")
    condition = parse_expression(text, names)
    return Node("lasted", (condition,), (lasted,)) if lasted else condition, consequence


def _find_port(token: re.Match[str], ports: Collection[str]) -> tuple[str, int]:
    """The port, and how many characters follow its name: `in:a-1` may be `in:a` minus 1."""
    written = f"{token['side'].lower()}:{token['quoted'] or token['name']}"
    name = written
    while True:
        alike = [port for port in ports if port.casefold() == name.casefold()]
        if name in alike or len(alike) == 1:
            return name if name in alike else alike[0], len(written) - len(name)
        if token["quoted"] or token["pasted"] or "-" not in name:
            break
        name = name.rpartition("-")[0]
    if f"source.{name}" in ports:
        raise MutamorphError(f"'{name}' names no run. Write source.{name} or followup.{name}.")
    raise MutamorphError(f"there is no port '{written}'. {suggest(written, ports)}")


def _take_clause(text: str, word: str) -> tuple[str, int]:
    """The text before a closing `within 2 s` or `for at least 2 s`, and that duration."""
    clause = _CLAUSE.search(text)
    if not clause or clause[1].lower() != word:
        return text, 0
    if not (unit := unit_named(clause[3])):
        raise MutamorphError(f"'{clause[0].strip()}' needs a unit: ns, us, ms, s, min or h.")
    return text[: clause.start()], nanoseconds(float(clause[2]) * unit / SECOND)
