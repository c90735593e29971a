"""PRIMA's rules for text. Each changes a share of the characters that are not spaces."""

from collections.abc import Callable
from random import Random
from string import ascii_lowercase

import numpy as np

from mutamorph.core.dataset import objects

Edit = Callable[[list[str], Random], list[str]]


def character_shuffle(texts: np.ndarray, seeds: np.ndarray, *, share: float) -> np.ndarray:
    def shuffle(chosen: list[str], _: Random) -> list[str]:
        # They were drawn in random order, so moving each one place on is a shuffle that moves all.
        return chosen[1:] + chosen[:1]

    return _edit_each(texts, seeds, share, shuffle, fewest=2)


def character_replace(texts: np.ndarray, seeds: np.ndarray, *, share: float) -> np.ndarray:
    def replace(chosen: list[str], random: Random) -> list[str]:
        return [random.choice(ascii_lowercase.replace(old.lower(), "")) for old in chosen]

    return _edit_each(texts, seeds, share, replace)


def character_repeat(texts: np.ndarray, seeds: np.ndarray, *, share: float) -> np.ndarray:
    return _edit_each(texts, seeds, share, lambda chosen, _: [old * 2 for old in chosen])


def _edit_each(
    texts: np.ndarray, seeds: np.ndarray, share: float, edit: Edit, fewest: int = 1
) -> np.ndarray:
    def edited(text: str, random: Random) -> str:
        characters = list(text)
        eligible = [place for place, character in enumerate(text) if not character.isspace()]
        if len(eligible) >= fewest:
            places = random.sample(eligible, max(fewest, round(share * len(eligible))))
            for place, new in zip(places, edit([text[at] for at in places], random), strict=True):
                characters[place] = new
        return "".join(characters)

    return each_text(texts, seeds, edited)


def each_text(
    texts: np.ndarray, seeds: np.ndarray, edit: Callable[[str, Random], str]
) -> np.ndarray:
    pairs = zip(texts, seeds.tolist(), strict=True)
    return objects([edit(text, Random(seed)) for text, seed in pairs])
