"""A run touches only its own files, and keeps what a person typed. Simulations are quick to run."""

import shutil
import subprocess
import sys

import pytest

from tests.workflow import Project


def simulation(limit, name="boiler"):
    return {
        "simulations": {name: {"outputs": {"temp": "temp.txt"}, "rules": [f"out:temp < {limit}"]}}
    }


def write(project, files):
    for name, text in files.items():
        (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (project.folder / name).write_text(text)


def read(project, files):
    return {name: (project.folder / name).read_text() for name in files}


TRACE = {"temp.txt": "00:00:01:000 3\n00:00:02:000 7\n"}
THEIRS = {".snakemake/metadata/cmVz": "{}", ".snakemake/locks/0.output.lock": "theirs.txt\n"}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("folder"))
    write(project, TRACE | THEIRS)
    project.configure(simulation(9))
    project.run()
    return project


@pytest.fixture
def done(original, tmp_path):
    shutil.copytree(original.folder, tmp_path, dirs_exist_ok=True, symlinks=True)
    return Project(tmp_path)


def test_the_users_own_snakemake_keeps_its_records_and_locks(original):
    assert read(original, THEIRS) == THEIRS
    assert [path.name for path in (original.folder / ".snakemake/metadata").iterdir()] == ["cmVz"]


@pytest.mark.parametrize(
    "file", ["results/report.html", "logs/report.log", "results/boiler/rules.parquet"]
)
def test_somebody_elses_file_is_not_replaced(project, file):
    write(project, TRACE | {file: "mine"})
    project.configure(simulation(9))
    for options in ([], ["--delete-all-output"]):
        assert f"{file} was not written by mutamorph" in project.run(*options, succeeds=False)
    assert read(project, [file]) == {file: "mine"}


def test_a_failing_check_leaves_no_report_that_passes(done):
    done.configure(simulation(5))
    done.run("check", succeeds=False)
    assert not (done.results / "report.html").exists()
    assert not (done.results / "findings.txt").exists()
    done.run("all", "check", "--prioritize", "check", succeeds=False)
    assert "Do not ship" in (done.results / "findings.txt").read_text()


def test_a_copy_without_records_is_ours_but_not_current(done):
    shutil.rmtree(done.results / ".provenance")
    done.configure(simulation(5))
    done.run()
    assert len(done.table("boiler/violations")) == 1


def test_what_another_config_made_stays(done):
    done.configure(simulation(5, "kettle"))
    done.run("results/kettle/rules.parquet")
    assert len(done.table("boiler/rules")) == 1


@pytest.mark.parametrize("option", ["--forceall", "--delete-all-output"])
def test_an_edited_result_survives(done, option):
    write(done, {"results/findings.txt": "my notes"})
    done.run(option, "--dry-run")
    assert (done.results / "findings.txt").read_text() == "my notes"
    assert "results/findings.edited-1.txt" in done.run(option)
    assert (done.results / "findings.edited-1.txt").read_text() == "my notes"
    assert (done.results / "report.html").exists() == (option == "--forceall")


def test_a_file_that_a_simulator_names_is_followed(project):
    simulator = {"command": ["sim.py", "{out:temp}", "{inputs}"], "outputs": ["temp"]}
    boiler = {"inputs": {"heat": "temp.txt"}, "simulator": simulator, "rules": ["out:temp < 9"]}
    code = "import shutil, sys\nshutil.copy('table.txt', sys.argv[1])\n"
    write(project, TRACE | {"sim.py": code, "table.txt": TRACE["temp.txt"]})
    project.configure({"simulations": {"boiler": boiler}})
    project.run("check")
    write(project, {"table.txt": TRACE["temp.txt"].replace(" 7", " 9")})
    project.run("check", succeeds=False)


def bare_run(folder):
    command = [sys.executable, "-m", "mutamorph", "run", "--dry-run"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_config_may_end_in_yml(done):
    (done.folder / "mutamorph.yaml").rename(done.folder / "mutamorph.yml")
    ran = bare_run(done.folder)
    assert "Nothing to be done" in ran.stdout + ran.stderr


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(7))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 2024-13-45", "'2024-13-45' is no valid timestamp (line 1)"),
        ("seed: " + "[" * 5000, "nested too deeply"),
        ("seed: &a [*a]", "nested too deeply"),
        (ALIASES, "over 100,000 values"),
        ("check: {max_failure_rate: yes}", "check.max_failure_rate: should be a valid number"),
    ],
    ids=["date", "depth", "cycle", "aliases", "bool"],
)
def test_odd_yaml_gets_one_line(project, text, message):
    write(project, {"mutamorph.yaml": text})
    [line] = project.run("--dry-run", succeeds=False).splitlines()
    assert message in line


def test_no_key_is_suggested_twice(project):
    project.configure({"relations": {"use": [{"name": "hflip", "expect": {"zzz": 1}}]}})
    assert project.run(succeeds=False).count("offset") == 1
