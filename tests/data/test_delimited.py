import csv
import gzip
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutamorph.core.delimited import numbers, read_delimited
from mutamorph.core.errors import MutamorphError

EXPECTED = {"name": ["007", "NA"], "label": ["", "x"]}


def read(tmp_path, content, name="table.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_delimited(tmp_path / name, **options)


@pytest.mark.parametrize("columns", [(), ("name",), ("name", "label")])
@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("name,label\n007,\nNA,x", [2, 3]),
        ("\ufeffname;label\r\n007;\r\n\r\n;\r\nNA;x\r\n", [2, 5]),
        ("name\tlabel\r007\rNA\tx\t\r", [2, 3]),
        ('sep=|\nname|label\n"007"|""\n  \nNA | x\n', [3, 5]),
        ('name, label\n"007", ""\n"NA", "x"\n', [2, 3]),
        ("My labels\n\nname,label\n007,\nNA,x\n", [4, 5]),
        ("My labels,,\n,,\nname, label,\n007,,\nNA, x,\n", [4, 5]),
    ],
)
def test_saved_forms_read_alike(tmp_path, content, lines, columns):
    table = read(tmp_path, content, columns=columns)
    assert table.to_dict("list") == EXPECTED
    assert list(table.index) == lines


def test_other_formats(tmp_path):
    pd.DataFrame({"Name": ["007", "NA"], "label": [None, "x"]}).to_parquet(tmp_path / "t.parquet")
    tables = [
        read_delimited(tmp_path / "t.parquet", columns=["name"]),
        read(tmp_path, '{"name": "007"}\n\n{"name": "NA", "label": "x"}\n', "t.jsonl"),
        read(tmp_path, gzip.compress(b" NAME ,label\n007,\nNA,x"), "t.csv.gz", columns=["name"]),
        read(tmp_path, "007,\nNA,x\n", header=False, columns=["name", "label"]),
    ]
    assert [table.to_dict("list") for table in tables] == [EXPECTED] * 4


def test_quotes_are_text_in_a_tab_separated_file_that_does_not_pair_them(tmp_path):
    table = read(tmp_path, 'text\tlabel\n"so, it goes\t1\n"a" b\t0\n', columns=["text"])
    assert list(table["text"]) == ['"so, it goes', '"a" b']


def test_one_column_keeps_its_commas(tmp_path):
    assert list(read(tmp_path, "text\na, b\nc, d\n", columns=["text"])["text"]) == ["a, b", "c, d"]


cell = st.text('a ,;\t"\né', max_size=6).map("x{}x".format)


@given(st.lists(st.tuples(cell, cell), max_size=5), st.sampled_from(",;\t"))
def test_reads_what_the_csv_module_writes(tmp_path_factory, rows, separator):
    text, lines = io.StringIO(), []
    for row in [("a", "b"), *rows]:
        lines.append(text.getvalue().count("\n") + 1)
        csv.writer(text, delimiter=separator).writerow(row)
    table = read(tmp_path_factory.mktemp("csv"), text.getvalue(), columns=["a", "b"])
    assert list(table.itertuples(index=False, name=None)) == rows
    assert list(table.index) == lines[1:]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n", "no column 'name', only a, b"),
        ("name,b\n1,2\n\n1,2,3\n", "line 4: 3 cells"),
        ('name,b\n1,2\n1,"2\n3,4\n', "line 3: a double quote"),
        ("name,b,b\n1,2,3\n", "two columns named 'b'"),
        ("name\né\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_errors_name_the_cause(tmp_path, content, message):
    with pytest.raises(MutamorphError, match=message):
        read(tmp_path, content, columns=["name"])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "-2", "1e3", "+4"], [1.5, -2, 1000, 4]),
        (["1,5", "1,234", "1.234,5"], [1.5, 1.234, 1234.5]),
        (["1,234.5", "1,234", "\N{MINUS SIGN}1"], [1234.5, 1234, -1]),
        (["7", "1,234"], "line 3: '1,234'.*two readings"),
        (["1.5", "2.5", "1,5"], "line 4: '1,5'"),
        (["1", ""], "line 3: ''"),
        (["nan", "1"], "line 2: 'nan'"),
    ],
)
def test_numbers(tmp_path, cells, expected):
    table = read(tmp_path, "a;b\n" + "".join(f"x;{cell}\n" for cell in cells))
    if isinstance(expected, str):
        with pytest.raises(MutamorphError, match=expected):
            numbers(table, "b", "table.csv")
    else:
        assert list(numbers(table, "b", "table.csv")) == expected
