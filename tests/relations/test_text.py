import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mutamorph
from mutamorph.core.dataset import objects
from mutamorph.data.modalities import MODALITIES
from mutamorph.relations.kinds import KINDS
from mutamorph.relations.transforms import bind

DEFAULTS = MODALITIES["text"].default_relations
FOREIGN = [
    "Это очень хороший фильм",
    "Πολύ ωραία ταινία",
    "这部电影很好看",
    "فيلم رائع للغاية",
    "बहुत अच्छी",
]


def edited(name, text, count=1, **parameters):
    transform = bind(KINDS[name].parameters(name=name, **parameters))
    found = transform(objects([text] * count), np.arange(count)).tolist()
    return found if count > 1 else found[0]


@pytest.mark.parametrize(
    ("name", "text", "wanted"),
    [
        ("case", "The US Army saw http://x.org/Ab", "the US army saw http://x.org/Ab"),
        ("case", "a fine film", "A fine film"),
        ("punctuation", "a fine film . ", "a fine film "),
        ("punctuation", "A fine film", "A fine film."),
        ("punctuation", "很好看", "很好看。"),
        ("spacing", "dull , slow .", "dull, slow."),
        ("spacing", "so dull", "so  dull"),
        ("unicode_forms", 'It\'s "ok"...', "It\u2019s \u201cok\u201d\u2026"),
        ("unicode_forms", "it\u2019s caf\xe9", "it's cafe\u0301"),
        ("contractions", "I can't, and it 's a mess", "I cannot, and it is a mess"),
        ("contractions", "they do n't care, we won't", "they do not care, we will not"),
        ("contractions", "It is not good. I will not go", "It isn't good. I won't go"),
        ("appended_phrase", "It is good. ", "It is good. (Sent from my phone)"),
    ],
)
def test_an_edit(name, text, wanted):
    assert edited(name, text) == wanted


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("keyboard_typo", "not bad @someone, see www.example.org or first@example.org"),
        ("punctuation", "Good?"),
        ("punctuation", "Well..."),
        ("contractions", "Isn't it odd? It's been what it is."),
        ("other_names", "a frank film of grace and joy, by Bill"),
        ("other_places", "this turkey is fine china"),
        ("other_numbers", "it is 2 stars"),
        ("other_numbers", "I rate it 90"),
        ("other_numbers", "it fell from 50 to 49"),
        ("appended_phrase", "Der Film gefällt mir"),
    ],
)
def test_a_text_stays_where_its_meaning_could_change(name, text):
    assert set(edited(name, text, 5)) == {text}


def test_slips_are_a_typists():
    assert set(edited("swapped_letters", "a quiet day", 40)) == {"a qiuet day", "a queit day"}
    beside = {"gteat", "geeat", "grwat", "grrat", "grest"}
    assert set(edited("keyboard_typo", "great", 60)) == beside
    assert set(edited("swapped_letters", "trail", 20)) == {"taril"}, "`trial` is a word"
    text = "wonderful acting throughout"
    one, two = (edited("keyboard_typo", text, words=count).split() for count in (1, 2))
    assert len(set(one) - set(text.split())) == 1 and len(set(two) - set(one)) == 1


def test_names_places_and_numbers_become_others_of_their_kind():
    from faker.providers.address.en_US import Provider as Places
    from faker.providers.person.en_US import Provider as People

    for text in edited("other_names", "Mary met John and Mary left", 20):
        first, _, second, _, again, _ = text.split()
        assert first == again != "Mary" and first in People.first_names_female
        assert second != "John" and second in People.first_names_male
    for text in edited("other_places", "made in france", 20):
        assert text.islower() and text[8:].title() in set(Places.countries) - {"France"}
    moved = {int(text.split()[2]) for text in edited("other_numbers", "it is 100 minutes", 80)}
    assert moved == set(range(95, 106)) - {100}


@pytest.mark.parametrize("name", DEFAULTS)
def test_a_text_stays_in_its_script(name):
    def scripts(text):
        return {unicodedata.name(one).split()[0] for one in text if one.isalpha()}

    for text in FOREIGN:
        assert {frozenset(scripts(one)) for one in edited(name, text, 5)} == {
            frozenset(scripts(text))
        }


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text() | st.text("aAnot 'İß.\n@/19"))
def test_any_text_gives_the_same_followup_twice(text):
    for name in DEFAULTS:
        assert edited(name, text) == edited(name, text)


def test_relations_that_do_not_apply_do_not_fail_the_gate():
    texts = ["good film", "bad film"] * 20
    found = mutamorph.scan(lambda batch: ["good" in one.lower() for one in batch], texts=texts)
    assert (found.relations["tested"] == 0).any() and not found.notes["warnings"]
    found.check(max_failure_rate=0)
