"""The cards that jobs are given are those that torch can use. The driver is a mock."""

from types import SimpleNamespace

import pytest

from mutamorph.runner import cards


@pytest.mark.parametrize(
    ("visible", "counted", "torch_cuda", "expected"),
    [
        (None, 2, "'12.8'", ["0", "1"]),
        (None, 2, "None", []),
        ("0,1", None, "'12.8'", []),
        ("0,1", 0, "'12.8'", []),
        ("3, 1,9,0", 2, "'12.8'", ["3", "1"]),
        ("GPU-8a,-1,0", 1, "'12.8'", ["GPU-8a"]),
        ("", 0, "'12.8'", []),
    ],
)
def test_cards_follow_the_driver(monkeypatch, tmp_path, visible, counted, torch_cuda, expected):
    def load(_name):
        if counted is None:
            raise OSError("no driver")
        return SimpleNamespace(
            cuInit=lambda _flags: 0 if counted else 100,
            cuDeviceGetCount=lambda count: setattr(count._obj, "value", counted),
        )

    (tmp_path / "version.py").write_text(f"cuda: Optional[str] = {torch_cuda}\nhip = None\n")
    monkeypatch.setattr(cards, "find_spec", lambda _: SimpleNamespace(origin=tmp_path / "x.py"))
    monkeypatch.setattr(cards.ctypes, "CDLL", load)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")
    if visible is None:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert cards.cards() == expected
