import datetime
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutamorph.core.errors import MutamorphError
from mutamorph.stages.traces.ports import Records, read_port, write_records
from mutamorph.stages.traces.tabular import TimeColumn, read_run_table
from mutamorph.stages.traces.values import spell_values


def records(port, multival=False):
    values = port.plain(np.arange(len(port.times)), multival)
    return list(zip(port.times / 1e9, values, strict=True))


def read(tmp_path, content, multival=False):
    path = tmp_path / "port.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return records(read_port(path, multival).latest(), multival)


@pytest.mark.parametrize(
    "content",
    [
        "00:00:01 -1\n00:00:02:500 0.5\n123:00:00 1e3",
        "\ufeff1\t-1\r\n\r\n2.5 \t 0.5\t\r\n  \r\n442800 1000\r\n",
        "# level\r0:00:01.0 7\r0:00:01 \N{MINUS SIGN}1\r0:0:2:500:000:000 +.5\r123:00:00 '1000'\r",
    ],
)
def test_forms_of_a_port_file(tmp_path, content):
    assert read(tmp_path, content) == [(1, -1), (2.5, 0.5), (442800, 1000)]


def test_text_and_lists(tmp_path):
    assert read(tmp_path, '0 heating up\n1 2\n2 "3,4"\n3 True') == [
        (0, "heating up"),
        (1, 2),
        (2, "3,4"),
        (3, "True"),
    ]
    assert read(tmp_path, "0 1.5  -2\n1 7\n2 on 3", multival=True) == [
        (0, [1.5, -2]),
        (1, [7]),
        (2, ["on", 3]),
    ]
    assert read(tmp_path, "0 1", multival=True) == [(0, [1])]


def test_text_among_numbers_is_pointed_out(tmp_path, caplog):
    read(tmp_path, "0 1\n4 1O\n")
    assert "first '1O' at 4 s" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n\n", "has no records"),
        ("time value\n1 0", "line 1: 'time' is not a time"),
        ("1 0\n\n2\n", "line 3: '2' is no record"),
        ("00:00:01 0\n00:0x:02 0\n00:00:03 0", "line 2: '00:0x:02' is not a time"),
        ("00:00:01 0\n00:00:01:5 0", "line 2"),
        ("00:00:01 0\n00:61:00 0", "line 2: .* above 59"),
        ("1 0\n00:00:02 0", "line 2: .* one style"),
        ("2 0\n1 0", "line 2: time runs backwards, from 2 s to 1 s"),
        ("1 0\nnan 0", "line 2: time nan is out of range"),
        ("1e-12 0\n2e-12 1", "line 2: .* less than a nanosecond"),
        ("1 0\n2 0,5", "line 2: '0,5' may be a number or text"),
        (b"1 0\n2 \xe9", "line 2: not UTF-8"),
    ],
)
def test_bad_lines_are_errors_with_their_place(tmp_path, content, message):
    with pytest.raises(MutamorphError, match=f"port.txt.*{message}"):
        read(tmp_path, content)


def test_lines_are_counted_and_ordered_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("mutamorph.stages.traces.ports._BLOCK_CHARACTERS", 1)
    assert read(tmp_path, "1 0\n\n2 on\n2 off\n3 1") == [(1, 0), (2, "off"), (3, 1)]
    with pytest.raises(MutamorphError, match="line 4: time runs backwards"):
        read(tmp_path, "1 0\n\n3 0\n2 0")


def test_times_since_1970_keep_their_milliseconds(tmp_path):
    (tmp_path / "p.gz").write_bytes(gzip.compress(b"1700000000.1 0\n1700000002.101 1"))
    assert list(np.diff(read_port(tmp_path / "p.gz").times)) == [2_001_000_000]


@given(
    st.lists(st.tuples(st.integers(0, 999 * 10**12), st.floats(allow_nan=False)), min_size=1),
    st.sampled_from(["0", "00:00:00", "00:00:00:000", "0:00:00.0"]),
)
def test_a_written_port_reads_back(tmp_path_factory, pairs, style):
    times, numbers = map(np.array, zip(*sorted(pairs), strict=True))
    path = tmp_path_factory.getbasetemp() / "written.txt"
    write_records(path, [Records(times, spell_values(numbers, None), style)])
    port = read_port(path)
    assert (list(port.times), list(port.numbers)) == (list(times), list(numbers))


EXPECTED = {"in:a": [(0, 0.1), (2.5, 2)], "out:b": [(0, "on"), (1, "off")]}


@pytest.mark.parametrize(
    "content",
    [
        "time,in:a,out:b\n0,0.1,on\n1,,off\n2.5,2,\n",
        "Run 7\nTime;in:a;out:b\n0;0,1;on\n1;;off\n2,5;2;\n",
        "time\tin:a\tout:b\n00:00:00\t0.1\ton\n00:00:01\t\toff\n00:00:02:500\t2\n",
        "time,in:a,out:b\n1970-01-01T00:00:00Z,0.1,on\n1970-01-01T00:00:01Z,,off\n"
        "1970-01-01T00:00:02.5Z,2,",
    ],
)
def test_a_run_in_one_table(tmp_path, content):
    (tmp_path / "run.csv").write_text(content)
    ports = read_run_table(tmp_path / "run.csv").ports
    assert {name: records(port) for name, port in ports.items()} == EXPECTED


@pytest.mark.parametrize("as_time", [float, lambda s: datetime.timedelta(seconds=s)])
def test_a_run_in_parquet(tmp_path, as_time):
    columns = {"T": list(map(as_time, [0, 1, 2.5])), "x": np.float32([0.1, np.nan, 2])}
    pd.DataFrame({**columns, "b": ["on", "off", None]}).to_parquet(tmp_path / "run.parquet")
    ports = read_run_table(tmp_path / "run.parquet", TimeColumn("t"), {"in:a": "x", "out:b": "b"})[
        0
    ]
    assert {name: records(port) for name, port in ports.items()} == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time,a\n2,0\n\n1,0\n", "line 4: time runs backwards"),
        ("time,a\n1,0\n,0\n", "line 3: the time is missing"),
        ("time,a\n1,\n", "column 'a' is empty"),
        ("time,a\n", "has no rows"),
        ("t,a\n1,0\n", "no column 'time'"),
    ],
)
def test_bad_tables(tmp_path, content, message):
    (tmp_path / "run.csv").write_text(content)
    with pytest.raises(MutamorphError, match=message):
        read_run_table(tmp_path / "run.csv", columns={"out:a": "a"})
