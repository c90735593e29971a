import inspect
import re
from pathlib import Path

import pytest

import mutamorph

WORDS = set(re.findall(r"\w+", (Path(__file__).parents[2] / "docs/api.md").read_text("utf-8")))


@pytest.mark.parametrize("name", mutamorph.__all__)
def test_the_reference_names_each_call_with_its_arguments_and_results(name):
    call, wanted = getattr(mutamorph, name), {name}
    if inspect.isfunction(call):
        signature = inspect.signature(call, eval_str=True)
        wanted |= {key for key, p in signature.parameters.items() if p.kind != p.VAR_KEYWORD}
        members = inspect.getmembers(signature.return_annotation, lambda m: not isinstance(m, str))
        wanted |= {key for key, _ in members if not key.startswith("_")} - {"about"}
    assert wanted <= WORDS, wanted - WORDS
