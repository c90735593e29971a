"""The same words as another person would type them. A text stays in its own script."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from random import Random

import numpy as np

from mutamorph.core.dataset import objects
from mutamorph.relations.text import each_text

_KEYBOARDS = (
    ("qwertyuiop", "asdfghjkl", "zxcvbnm"),
    ("йцукенгшщзх", "фывапролджэ", "ячсмитьбю"),
    ("ερτυθιοπ", "ασδφγηξκλ", "ζχψωβνμ"),
)
_NEIGHBOURS = {
    key: row[max(0, place - 1) : place] + row[place + 1 : place + 2]
    for rows in _KEYBOARDS
    for row in rows
    for place, key in enumerate(row)
}
# A link, an address, a tag or a path means something else with any change.
_VERBATIM = re.compile(r"(?<!\S)(\S*?(?:://|www\.|\w@\w|\w\.[a-z]{2,}\b|[\\_<>=])\S*|[@#/]\S+)")
_LONG_WORD = re.compile(r"(?<!\w)[^\W\d_]{5,}(?![\w'\u2019])")
_TYPOGRAPHY = (
    (r"\.\.\.", "\N{HORIZONTAL ELLIPSIS}"),
    (r"(?<=[^\W\d])'(?=\w)|(?<=\w )'(?=(s|re|ve|ll|d|m)\b)", "\N{RIGHT SINGLE QUOTATION MARK}"),
    (r'(?<!\w)"([^"\n]+)"', "\N{LEFT DOUBLE QUOTATION MARK}\\1\N{RIGHT DOUBLE QUOTATION MARK}"),
    (r"(?<=\w)--(?=\w)|(?<= )--(?= )", "\N{EM DASH}"),
)
_PLAIN = str.maketrans(
    {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u2026": "...", "\xa0": " "}
)


def keyboard_typo(texts: np.ndarray, seeds: np.ndarray, *, words: int) -> np.ndarray:
    def slips(word: str) -> list[str]:
        return [
            word[:at] + (key.upper() if word[at].isupper() else key) + word[at + 1 :]
            for at in range(1, len(word) - 1)
            for key in _NEIGHBOURS.get(word[at].lower(), "")
        ]

    return _slipped(texts, seeds, words, slips)


def swapped_letters(texts: np.ndarray, seeds: np.ndarray, *, words: int) -> np.ndarray:
    def slips(word: str) -> list[str]:
        return [
            word[:at] + word[at + 1] + word[at] + word[at + 2 :]
            for at in range(1, len(word) - 2)
            if word[at] != word[at + 1] and _is_alphabetic(word[at])
        ]

    return _slipped(texts, seeds, words, slips)


def case(texts: np.ndarray) -> np.ndarray:
    """Capitals go, but not from abbreviations such as US. A text without any gets its first."""

    def lowered(prose: str) -> str:
        return re.sub(r"\w+", lambda word: _lower_case(word[0]), prose)

    def edit(text: str) -> str:
        if (lower := in_prose(text, lowered)) != text or _VERBATIM.match(text):
            return lower
        return text[:1].upper() + text[1:]

    return objects(list(map(edit, texts)))


def punctuation(texts: np.ndarray) -> np.ndarray:
    """The last full stop goes, or one is added. A question or an exclamation stays one."""

    def edit(text: str) -> str:
        body = text.rstrip()
        if stop := re.search(r"(?<=[^\s.?!。]) ?[.。]$", body):
            return body[: stop.start()] + text[len(body) :]
        if not body[-1:].isalpha() or _VERBATIM.match(body.rsplit(None, 1)[-1]):
            return text
        is_kanji = unicodedata.name(body[-1], "").startswith(("CJK", "HIRAGANA", "KATAKANA"))
        return body + ("。" if is_kanji else "." * _is_alphabetic(body[-1])) + text[len(body) :]

    return objects(list(map(edit, texts)))


def spacing(texts: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Spaces before punctuation go, or else one space is typed twice."""

    def edit(text: str, random: Random) -> str:
        if (tight := re.sub(r"(?<=\w) (?=[,.;:!?](\s|$))", "", text)) != text:
            return tight
        if not (gaps := [gap.start() for gap in re.finditer(r"(?<=\S) (?=\S)", text)]):
            return text
        at = random.choice(gaps)
        return f"{text[:at]} {text[at:]}"

    return each_text(texts, seeds, edit)


def unicode_forms(texts: np.ndarray) -> np.ndarray:
    """Accents composed the other way, and quotes, dots and dashes in their other form."""

    def typeset(prose: str) -> str:
        for pattern, form in _TYPOGRAPHY:
            prose = re.sub(pattern, form, prose)
        return prose

    def edit(text: str) -> str:
        plain = text.translate(_PLAIN)
        other = plain if plain != text else in_prose(text, typeset)
        return unicodedata.normalize(
            "NFC" if unicodedata.is_normalized("NFD", other) else "NFD", other
        )

    return objects(list(map(edit, texts)))


def in_prose(text: str, edit: Callable[[str], str]) -> str:
    """Edits all but links, addresses and the like."""
    parts = _VERBATIM.split(text)
    parts[::2] = map(edit, parts[::2])
    return "".join(parts)


def _slipped(
    texts: np.ndarray, seeds: np.ndarray, count: int, slips: Callable[[str], list[str]]
) -> np.ndarray:
    """A word keeps its first and last letters, and never becomes another common word."""

    def edit(text: str, random: Random) -> str:
        words = list(_LONG_WORD.finditer(_VERBATIM.sub(lambda part: "_" * len(part[0]), text)))
        random.shuffle(words)
        left = count
        for word in words:
            if wrong := [one for one in slips(word[0]) if one.lower() not in common_words()]:
                text = text[: word.start()] + random.choice(wrong) + text[word.end() :]
                if not (left := left - 1):
                    break
        return text

    return each_text(texts, seeds, edit)


@cache
def common_words() -> frozenset[str]:
    from faker.providers.lorem.en_US import Provider

    lists = (Provider.word_list, *Provider.parts_of_speech.values())
    return frozenset(word.lower() for words in lists for word in words)


def _lower_case(word: str) -> str:
    return word.lower() if word.istitle() and word.lower().title() == word else word


def _is_alphabetic(letter: str) -> bool:
    """In other scripts a character may be a syllable or a word, which no slip moves."""
    return letter.lower() != letter.upper()
