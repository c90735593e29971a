import itertools

import tqdm.std

from mutamorph.core.progress import progress


def test_piped_progress_is_whole_lines(capsys, monkeypatch):
    monkeypatch.setattr(tqdm.std, "time", itertools.count(step=20).__next__)
    for _ in progress(range(4), "outer"):
        list(progress(range(3), "inner"))
    *lines, last = capsys.readouterr().err.split("\n")
    assert not last and all(line.isprintable() and " done after " in line for line in lines)
    assert {line.split(":")[0] for line in lines} == {"outer", "inner"}
