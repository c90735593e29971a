"""Other words that leave an English text's sense as it is."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from random import Random

import numpy as np

from mutamorph.core.dataset import objects
from mutamorph.relations.spelling import common_words, in_prose
from mutamorph.relations.text import each_text

Pools = Mapping[str, Sequence[str]]
"""For each word, those that may take its place."""

_ENGLISH = re.compile(
    r"\b(the|and|of|this|that|with|for|are|were|you|your|not|have|what|very|but|it|is|my)\b", re.I
)
_NEGATED = "do|does|did|is|are|was|were|has|have|had|could|should|would"
_PRONOUNS = "i|you|he|she|it|we|they"
# Tokenised corpora write `do n't` and `it 's`. In a question, `not` would have to move.
_NOT = rf" ?n['\u2019]t\b(?! (?:{_PRONOUNS}|there|that|this)\b)"
_EXPANDED = (
    (rf"\b({_NEGATED}){_NOT}", r"\1 not"),
    (rf"\b(c)a{_NOT}", r"\1annot"),
    (rf"\b(w)o{_NOT}", r"\1ill not"),
    # It may also stand for `has`.
    (
        r"\b(it|he|she|that|there) ?['\u2019]s(?= (?:an?|the|not(?! \w+e[dn]\b)|so|too|no) )",
        r"\1 is",
    ),
    (r"\b(you|we|they) ?['\u2019]re\b", r"\1 are"),
    (r"\b(i|you|we|they) ?['\u2019]ve\b", r"\1 have"),
    (rf"\b({_PRONOUNS}) ?['\u2019]ll\b", r"\1 will"),
    (r"\b(i) ?['\u2019]m\b", r"\1 am"),
)
_CONTRACTED = (
    (rf"\b({_NEGATED}) not\b(?! (?:only|just|to)\b)", r"\1n't"),
    (r"\b(c)annot\b", r"\1an't"),
    (r"\b(w)ill not\b", r"\1on't"),
    (r"\b(it|he|she|there) is(?= \w)", r"\1's"),
    (r"\b(we|they) are(?= \w)", r"\1're"),
    (r"\b(i) am(?= \w)", r"\1'm"),
)
# Names and places that are also words, or each other, or more than a name.
_AMBIGUOUS = re.compile(
    "amber|angel|april|autumn|bailey|bonnie|brandy|brooke|carol|crystal|daisy|dawn|destiny|ebony|"
    "faith|ginger|grace|heather|holly|jade|jasmine|jean|jo|joy|lacey|melody|mercedes|misty|patty|"
    "penny|raven|robin|rose|ruth|sally|sandy|savannah|sherry|sierra|sue|terry|tiffany|bob|bobby|"
    "chase|christian|dale|dean|don|drew|earl|frank|glen|harry|hector|hunter|jack|jay|jesus|jimmy|"
    "lance|lee|mason|max|mike|oscar|ray|randy|victor|warren|tanner|dakota|reunion|jersey|guinea|"
    "turkey|china|chile|chad|lima|muscat|sucre|wellington|panama|havana|victoria|washington"
)
# A small number, or one beside these words, may be the verdict itself.
_NUMBER = re.compile(r"(?<![\w.,:/#-])[1-9]\d{1,3}(?![\w%/:]|[.,-]\d| %)")
_RATING = re.compile(r"\b(out of|stars?|percent|points?|scores?|rat(e|ed|ing)|than)\b", re.I)
_SMALLEST_NUMBER = 20


def contractions(texts: np.ndarray) -> np.ndarray:
    """They are written out. A text without any gets them."""

    def edit(text: str) -> str:
        for rules in (_EXPANDED, _CONTRACTED):
            if (other := in_prose(text, partial(_rewritten, rules))) != text:
                return other
        return text

    return objects(list(map(edit, texts)))


def other_names(texts: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """A first name becomes another of the same gender."""
    return _replaced(texts, seeds, *_lists()[0])


def other_places(texts: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """A country, a capital or a US state becomes another of its kind."""
    return _replaced(texts, seeds, *_lists()[1])


def other_numbers(texts: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """A text's only number moves by up to 5%, or a year by up to 3."""

    def edit(text: str, random: Random) -> str:
        numbers = list(_NUMBER.finditer(text))
        is_alone = len(numbers) == 1 and len(re.findall(r"\d+", text)) == 1
        if not (is_alone and _ENGLISH.search(text)) or _RATING.search(text):
            return text
        if (old := int(numbers[0][0])) < _SMALLEST_NUMBER:
            return text
        step = random.randint(1, 3 if 1000 < old < 2100 else old // 20)
        return in_prose(text, partial(_NUMBER.sub, str(old + random.choice((-step, step)))))

    return each_text(texts, seeds, edit)


def appended_phrase(texts: np.ndarray, *, phrase: str | None) -> np.ndarray:
    def edit(text: str) -> str:
        applies = text.strip() and (phrase or _ENGLISH.search(text))
        return f"{text.rstrip()} {phrase or '(Sent from my phone)'}" if applies else text

    return objects(list(map(edit, texts)))


def _rewritten(rules: Iterable[tuple[str, str]], prose: str) -> str:
    for pattern, form in rules:
        prose = re.sub(pattern, form, prose, flags=re.I)
    return prose


def _replaced(texts: np.ndarray, seeds: np.ndarray, pools: Pools, words: re.Pattern) -> np.ndarray:
    """Each gets one replacement throughout its text. In a text with capitals it must have one."""

    def edit(text: str, random: Random) -> str:
        chosen: dict[str, str] = {}

        def other(match: re.Match) -> str:
            old, key = match[0], match[0].lower()
            if key not in pools or not (old.istitle() or text.islower()):
                return old
            if key not in chosen:
                drawn = random.sample(pools[key], 8)
                fresh = (n for n in drawn if n.lower() not in text.lower() + str(chosen).lower())
                chosen[key] = next(fresh, old)
            return chosen[key] if old.istitle() else chosen[key].lower()

        return in_prose(text, partial(words.sub, other))

    return each_text(texts, seeds, edit)


@cache
def _lists() -> list[tuple[Pools, re.Pattern]]:
    from faker.providers.address.en_US import Provider as Addresses
    from faker.providers.date_time import Provider as Dates
    from faker.providers.person.en_US import Provider as People

    women, men = set(People.first_names_female), set(People.first_names_male)
    capitals = {country.capital for country in Dates.countries}
    countries = set(Addresses.countries) & {country.name for country in Dates.countries}
    places = [countries, capitals, set(Addresses.states)]
    taken = [word for words in (women, men, *places) for word in words]
    single = {
        word
        for word in taken
        if re.fullmatch("[A-Z][a-z]+( [A-Z][a-z]+)?", word)
        and taken.count(word) == 1
        and not (word.lower() in common_words() or _AMBIGUOUS.fullmatch(word.lower()))
    }
    found: list[tuple[Pools, re.Pattern]] = []
    for kinds in ((women, men), places):
        pools = {
            w.lower(): pool for kind in kinds for pool in [sorted(kind & single)] for w in pool
        }
        # Two words may be a longer name, as New Mexico is.
        pairs = "".join(f"{word}|" for word in sorted(pools) if " " in word)
        found.append((pools, re.compile(rf"(?<![\w-])(?:{pairs}[a-z]{{3,}})(?![\w-])", re.I)))
    return found
