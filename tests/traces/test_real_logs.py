"""The logs published with mmpy, against the relations that its examples describe."""

import shutil

import pytest

from mutamorph import MetamorphicTestingHandler
from tests.traces.helpers import broken_at

CAR = """
out:RightMotor2 > 0 -> out:RightMotor1 > 0
out:LeftMotor2 > 0 -> out:LeftMotor1 > 0
min(out:RightMotor1, out:LeftMotor1) == 0 -> \
max(out:RightMotor1, out:RightMotor2, out:LeftMotor1, out:LeftMotor2) == 0
out:RightMotor2 == 0 or out:LeftMotor2 == 0
out:RightMotor1 and out:RightMotor2 -> 0 < out:LeftMotor1 < out:RightMotor1 and not out:LeftMotor2
out:LeftMotor1 and out:LeftMotor2 -> 0 < out:RightMotor1 < out:LeftMotor1 and not out:RightMotor2
"""
BUILDING = """
out:E1L1 or out:E2L1 -> out:ALARM
out:E1L1 -> out:E2L1 + out:E2L2 == 1
out:E2L1 -> out:E1L1 + out:E1L2 == 1
out:E1L2 -> out:E2L1
out:E2L2 -> out:E1L1
max(out:E1L1 + out:E1L2, out:E2L1 + out:E2L2) <= 1
not out:ALARM -> out:R1L1 == in:IR_1 and out:R2L1 == in:IR_2
not out:ALARM and out:R1L2 -> out:R1L1
not out:ALARM and out:R2L2 -> out:R2L1
out:ALARM -> out:R1L1 + out:R1L2 + out:R2L1 + out:R2L2 == 4
"""


def turns_on_the_slower_side(inputs, outputs):
    for side, other in (("Left", "Right"), ("Right", "Left")):
        if outputs[f"{side}Motor2"] > 0:
            assert 0 < outputs[f"{other}Motor1"] < outputs[f"{side}Motor1"]


def alarm_lights_every_room(inputs, outputs):
    if outputs["ALARM"].curr_state == 1:
        assert all(port.curr_state == 1 for name, port in outputs.items() if name[0] == "R")


@pytest.mark.parametrize(
    ("name", "rules", "function", "steps", "last", "idle", "fault"),
    [
        ("car", CAR, turns_on_the_slower_side, 10, 40, [], ("D13_LeftMotor2_Out.txt", "1", 32)),
        (
            "building",
            BUILDING,
            alarm_lights_every_room,
            12,
            170,
            [4, 7, 8, 9],
            ("D7_R1L2.txt", "0", 170),
        ),
    ],
    ids=["car", "building"],
)
def test_checked_to_the_last_record(
    real_data, tmp_path, name, rules, function, steps, last, idle, fault
):
    folder = shutil.copytree(
        real_data / "traces" / name, tmp_path / name, copy_function=shutil.copyfile
    )
    (tmp_path / "rules.txt").write_text(rules)
    inputs, outputs = (
        {
            file.stem.partition("_")[2].removesuffix("_Out"): file
            for file in (folder / side).iterdir()
        }
        for side in ("inputs", "outputs")
    )
    handler = MetamorphicTestingHandler(
        inputs, outputs, relations={"function": function}, rules=tmp_path / "rules.txt"
    )
    handler.run()
    assert (len(handler.port_values["run"]), handler.sim_time) == (steps, last * 1000)
    verdicts = [outcome.verdict for outcome in handler.outcomes]
    assert verdicts == ["never fired" if i in idle else "held" for i in range(len(verdicts))]

    file, value, time = folder / "outputs" / fault[0], *fault[1:]
    file.write_text(f"{file.read_text().rpartition(' ')[0]} {value}")
    with pytest.raises(AssertionError, match=f"at {time} s"):
        handler.run()
    assert broken_at(handler.outcomes[0]) == broken_at(handler.outcomes[-1]) == sorted({time, last})
