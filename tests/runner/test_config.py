import re

import pytest
import yaml

from mutamorph.config.load import load_config, read_yaml
from mutamorph.config.reference import generated_files
from mutamorph.config.root import Config
from mutamorph.core.errors import MutamorphError
from mutamorph.runner.bundle import BUNDLE
from mutamorph.subjects.plan import SubjectPlan

SUBJECT = "subjects: {s: {data: {format: mlxtend, test: m}, model: {source: 'timm:resnet18'}}}\n"


def load(text):
    config = load_config(yaml.safe_load(text), BUNDLE)
    SubjectPlan(config).check()
    return config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("relations: {strenght: 2}", "relations.strenght: unknown key. Did you mean 'strength'?"),
        (SUBJECT.replace("model", "modle"), "subjects.s.modle: unknown key. Did you mean 'model'?"),
        (
            "relations: {use: [{name: blur, sise: 5}]}",
            "relations.use[0].sise: unknown key. Did you mean 'size'?",
        ),
        ("relations: {use: [rotate]}", "Did you mean 'rotation'?"),
        ("relations: {use: [blur, blur]}", "'blur' is used twice"),
        ("relations: {use: [3]}", "relations.use[0]: should be a relation's name"),
        ("relations: {composites: [blur+fog]}", "'fog' is not among `relations.use`"),
        ("check: {max_failure_rate: yes}", "check.max_failure_rate: should be a valid number"),
        ("check: {max_failure_rate: {blur: on}}", "check.max_failure_rate.blur: should be a valid"),
        ("seed: no", "seed: should be a valid number, but is False"),
        ("relations: {use: [{name: rotation, degrees: yes}]}", "relations.use[0].degrees: should"),
        ("relations: {use: [{name: rotation, degrees: [yes, 5]}]}", "relations.use[0]"),
        (SUBJECT.replace("model:", "preprocess: {std: yes}, model:"), "preprocess.std: should be"),
        ("programs: {p: {function: 'math:sin', domain: [[no, yes]]}}", "domain[0][0]: should be"),
        ("seed: many", "seed: should be a valid integer"),
        ("validity: auto", "validity: should be a mapping of keys, but is 'auto'"),
        ("stages: [failure]", "stages[0]: should be 'failures'"),
        (
            SUBJECT.replace("'timm:resnet18'", "'gone.py:build'"),
            "subjects.s.model.source: 'gone.py' does not exist",
        ),
        (SUBJECT.replace("'timm:resnet18'", "model.pt"), "put its state dict under `weights`"),
        (SUBJECT.replace("timm:resnet18", "builtin:lenet5"), "add data.train or model.weights"),
        (SUBJECT.replace("mlxtend", "folder"), "subjects.s.data.test: 'm' does not exist"),
        (SUBJECT + "programs: {S: {function: 'math:sin', domain: [[0, 1]]}}", "'s' is used twice"),
        (SUBJECT.replace("{s:", "{../s:"), "subjects.../s: "),
        (
            "relations: {strength: 10, use: [rotation, brightness, sharpness, contrast, blur, "
            "shear, translation, hflip, vflip, scale, crop, noise, saturation, "
            "bit_depth, jpeg, fog]}",
            "33,793,690,816 composites, and the limit is 200,000",
        ),
    ],
)
def test_a_slip_is_named_in_a_line_or_two(text, message):
    with pytest.raises(MutamorphError, match=re.escape(message)) as caught:
        load(text)
    assert len(str(caught.value).splitlines()) <= 2


def test_a_config_adjusts_the_demo_unless_it_names_something_to_test():
    adjusted, own = load("relations: {strength: 2}"), load(SUBJECT)
    assert (list(adjusted.subjects), adjusted.relations.strength) == (["mnist"], 2)
    assert "evolve" in adjusted.stages
    assert (list(own.subjects), own.programs, own.simulations) == (["s"], {}, {})
    assert (own.stages, own.relations.strength) == (["failures"], 1)


def test_a_repeated_yaml_key_is_refused(tmp_path):
    (tmp_path / "c.yaml").write_text("subjects:\n  a: 1\n  a: 2\n")
    with pytest.raises(MutamorphError, match=r"'a' is used twice \(line 3\)"):
        read_yaml(tmp_path / "c.yaml")


@pytest.mark.parametrize("path", sorted((BUNDLE / "config").glob("*.yaml")), ids=lambda p: p.name)
def test_the_shipped_configs_are_valid(path):
    assert Config(**read_yaml(path)).subjects


def test_the_schema_and_the_page_of_keys_are_current():
    for path, text in generated_files().items():
        assert (BUNDLE / path).read_text("utf-8") == text, "run `make schema`"
