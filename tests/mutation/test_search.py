import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutamorph.config.load import parse
from mutamorph.core.errors import MutamorphError
from mutamorph.stages.mutation.mutants import OPERATORS, Mutant
from mutamorph.stages.mutation.search import Span
from mutamorph.stages.mutation.settings import MutationConfig

PERCENT = Span("TCL", 0, 100, 5, 2)
RATE = Span("HLR", 1.0, 0.001, 0.01, 3)
EPOCHS = Span("HNE", 12, 1, 1, 0)


def bisect(span, limit):
    harshness = span.harshness
    return span.bisect(lambda name: harshness(Mutant.parse(name).value) >= harshness(limit))


@pytest.mark.parametrize(
    ("span", "limit", "published"),
    [
        (PERCENT, 1, 3.12),
        (Span("TRD", 0, 99, 5, 2), 1, 3.1),
        (PERCENT, 9, 9.38),
        (PERCENT, 43, 43.75),
        (RATE, 0.813, 0.812),
        (EPOCHS, 10, 10),
    ],
)
def test_bisection_lands_on_the_published_values(span, limit, published):
    assert bisect(span, limit) == published


@given(st.sampled_from([PERCENT, RATE, EPOCHS]), st.floats(0.001, 0.999))
def test_bisection_brackets_the_limit(span, share):
    limit = span.mild + share * (span.harsh - span.mild)
    found = bisect(span, limit)
    assert span.harshness(found) >= span.harshness(limit)
    assert abs(found - limit) <= span.epsilon


def test_scores_of_a_range():
    assert PERCENT.bisect(lambda name: False) is None
    assert round(PERCENT.score(87.5, 3.12), 2) == 0.13  # The paper's weak set on TCL.
    assert PERCENT.score(10, 50) == PERCENT.score(100, 100) == 1
    assert PERCENT.score(None, 100) == PERCENT.score(None, 50) == 0
    assert EPOCHS.score(4, 10) == pytest.approx(1 / 3)


@given(
    st.sampled_from(list(OPERATORS)), st.sampled_from(["0", "features.3", "my-layer"]), st.data()
)
def test_names_survive_a_round_trip(operator, layer, data):
    kind = OPERATORS[operator]
    numbers = st.integers(1, 99) if kind.number == "count" else st.floats(1e-9, 1)
    value = data.draw(st.sampled_from(kind.values) if kind.values else numbers)
    mutant = Mutant(
        operator, layer if kind.per_layer else None, value if kind.takes_value else None
    )
    assert Mutant.parse(mutant.name) == mutant


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"operators": ["TLC"]}, "'TLC' is no operator"),
        ({"operators": [{"name": "TCL", "values": [120]}]}, "a percentage"),
        ({"operators": [{"name": "TRD", "values": [100]}]}, "leaves no training data"),
        ({"operators": [{"name": "HNE", "values": [1.5]}]}, "a whole number"),
        ({"operators": [{"name": "ACH", "values": ["sigmod"]}]}, "Did you mean 'sigmoid'"),
        ({"operators": [{"name": "ARM", "values": [1]}]}, "takes no value"),
        ({"operators": [{"name": "HLR", "layers": ["a"]}]}, "concerns no layer"),
        ({"trained": {"a": {"original": "x", "mutants": {"ACH-relu": "y"}}}}, "ACH-LAYER-VALUE"),
    ],
)
def test_bad_settings_are_explained(written, message):
    with pytest.raises(MutamorphError, match=message):
        parse(MutationConfig, written)


def test_all_means_24_operators():
    assert len(parse(MutationConfig, {"operators": "all"}).operators) == 24
