"""Runs every example and every fenced block of the manual. CONTRIBUTING.md gives the rules."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest
import yaml

from mutamorph.config.load import merge, parse
from mutamorph.config.root import Config
from tests.workflow import run_warm

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("config/*.md"), *ROOT.glob("docs/**/*.md")]
EXAMPLES = [path for path in ROOT.glob("examples/*.py") if path.name != "digits.py"]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# ([\w/-]+\.\w+)\n")
DIGITS = {
    "data": {"format": "folder", "test": "digits/test", "train": "digits/train"},
    "model": {"source": "net.py:build", "weights": "net.pt"},
}
COMMANDS = {"pytest": ["-m", "pytest"], "python": []}


def each(paths):
    return pytest.mark.parametrize("path", sorted(paths), ids=lambda p: str(p.relative_to(ROOT)))


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("digits")):
        runpy.run_path(str(ROOT / "examples/digits.py"), run_name="__main__")
    return folder


@pytest.fixture
def folder(digits, tmp_path, monkeypatch):
    shutil.copytree(digits, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for own in tmp_path.glob("*.py"):
        sys.modules.pop(own.stem, None)


def check_config(text):
    written = yaml.safe_load(text)
    is_addition = set(written.get("subjects", ["digits"])) == {"digits"}
    parse(Config, merge({"subjects": {"digits": DIGITS}} if is_addition else {}, written))


def run_command(line):
    command, *arguments = shlex.split(line, comments=True) or [""]
    if command == "mutamorph":
        status, printed = run_warm(Path(), arguments)
        assert bool(status) == line.endswith("# fails"), printed
    elif command in COMMANDS and "examples/digits.py" not in line:
        done = subprocess.run(
            [sys.executable, *COMMANDS[command], *arguments], capture_output=True, text=True
        )
        assert bool(done.returncode) == line.endswith("# fails"), done.stdout + done.stderr


@each(page for page in PAGES if "```" in page.read_text("utf-8"))
def test_every_block_of_a_page_runs(path, folder):
    names = {"__name__": "__main__"}
    for indent, language, written in BLOCK.findall(path.read_text("utf-8")):
        text = re.sub(f"(?m)^{indent}", "", written)
        if language == "yaml":
            check_config(text)
        if file := FILE_NAME.match(text):
            Path(file[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(file[1]).write_text(text[file.end() :], "utf-8")
        elif language == "python":
            exec(compile(text, str(path), "exec"), names)
        elif language == "sh":
            for line in [] if "benchmarks" in text else text.splitlines():
                run_command(line.strip())
        else:
            assert language in ("yaml", "text"), f"a block in {path} needs a known language"


@each(EXAMPLES)
def test_an_example_runs_and_prints_its_result(path, folder, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(path)])
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out


@each(PAGES)
def test_links_lead_somewhere(path):
    prose = BLOCK.sub("", path.read_text("utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs, f"{target}#{anchor}"
