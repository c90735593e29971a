"""Rule files: one `condition -> consequence`, or a bare consequence, a line."""

import logging
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from mutamorph.core.delimited import read_text
from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.core.files import StrPath
from mutamorph.stages.traces.expressions import Node, parse_expression
from mutamorph.stages.traces.times import LONGEST_SECONDS, SECOND

logger = logging.getLogger(__name__)
_QUOTES = str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''")
_SYMBOLS = str.maketrans({"\N{MINUS SIGN}": "-", "\xa0": " ", "≤": "<=", "≥": ">=", "≠": "!="})
# mmpy pastes values into a rule, so its users compare text as "out:mode" == "on".
_TOKEN = re.compile(
    r"""(?P<pasted>["'](?=(?:in|out):[\w-]+["']))?
    (?P<side>(?:(?:source|followup)\.)?(?:in|out)):\s*(?:"(?P<quoted>[^"]+)"|(?P<name>[\w-]+))
    (?(pasted)["'])
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|(?P<arrow>->|→)|(?P<comment>\#.*)
    |(?P<keyword>(?:and|or|not|in|is|if|else)\b)|\w+|.""",
    re.VERBOSE | re.IGNORECASE,
)
_UNITS = {
    r"ns|nanoseconds?": 1,
    r"[uµμ]s|microseconds?": 10**3,
    r"ms|milliseconds?": 10**6,
    r"s|secs?|seconds?": SECOND,
    r"mins?|minutes?": 60 * SECOND,
    r"h|hours?": 3600 * SECOND,
}
_CLAUSE = re.compile(
    r"\b(within|for)\s+(?:at\s+least\s+)?((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*([^\W\d]*)\s*$",
    re.IGNORECASE,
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
    lasted: int = 0
    """How long the condition must have held before the rule fires."""
    within: int = 0
    """How long the consequence may take."""
    lasting: int = 0
    """How long the consequence must then hold."""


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
        meaning = rule.condition, rule.consequence, rule.lasted, rule.within, rule.lasting
        if (first := rules.setdefault(meaning, rule)) is not rule:
            logger.warning(f"{origin} repeats {first.origin}. Was another rule meant?")
    if not rules:
        raise MutamorphError(f"{source} holds no rule. Write one, such as in:a == 1 -> out:b > 0.")
    return list(rules.values())


def _parse_rule(line: str, ports: Collection[str], origin: str, comment: str) -> Rule:
    used: dict[str, str] = {}
    sides, position = [""], 0
    line = line.replace("\n", " ")
    while token := _TOKEN.match(line, position):
        position = token.end()
        if token["comment"]:
            line, comment = line[: token.start()].rstrip(), token[0].lstrip("# ")
        elif token["arrow"]:
            sides.append("")
        elif token["side"]:
            port, surplus = _find_port(token, ports)
            position -= surplus
            sides[-1] += f" {used.setdefault(port, f'_port{len(used)}_')} "
        elif token["text"]:
            sides[-1] += token[0]
        else:
            sides[-1] += token[0].lower() if token["keyword"] else token[0].translate(_SYMBOLS)
    if len(sides) > 2:
        raise MutamorphError("there is more than one '->'. Join the conditions with 'and'.")
    names = {identifier: port for port, identifier in used.items()}
    text, lasting = _take_clause(sides[-1], "for")
    text, within = _take_clause(text, "within")
    consequence = parse_expression(text, names)
    condition, lasted = None, 0
    if len(sides) == 2:
        text, lasted = _take_clause(sides[0], "for")
        condition = parse_expression(text, names)
    if not used:
        raise MutamorphError("no port is read, so nothing is checked. Write in:NAME or out:NAME.")
    return Rule(line, origin, comment, tuple(used), condition, consequence, lasted, within, lasting)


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
    unit = next((n for names, n in _UNITS.items() if re.fullmatch(names, clause[3].lower())), None)
    if unit is None:
        raise MutamorphError(f"'{clause[0].strip()}' needs a unit: ns, us, ms, s, min or h.")
    if (duration := float(clause[2]) * unit) > LONGEST_SECONDS * SECOND / 4:
        raise MutamorphError(f"'{clause[0].strip()}' is over 30 years. Shorten it.")
    return text[: clause.start()], round(duration)
