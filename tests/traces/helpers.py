from mutamorph.stages.traces.checking import check_rule
from mutamorph.stages.traces.outcomes import BROKEN
from mutamorph.stages.traces.rules import parse_rules
from mutamorph.stages.traces.trace import Trace, read_ports


def write_ports(folder, **ports):
    """Records are given as "0 1|2 0". Returns each port's file."""
    for name, records in ports.items():
        (folder / f"{name}.txt").write_text(records.replace("|", "\n"), encoding="utf-8")
    return {name: str(folder / f"{name}.txt") for name in ports}


def make_trace(folder, a, b, end=None, multival=False):
    """The input `a` and the output `b`."""
    ports = read_ports(write_ports(folder, a=a), write_ports(folder, b=b), multival)
    return Trace(ports, end)


def check(text, trace):
    return check_rule(parse_rules([text], trace.ports)[0], trace)


def broken_at(outcome):
    return list(outcome.times[:][outcome.status >= BROKEN] / 1e9)
