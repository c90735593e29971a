import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from mutamorph.core.errors import MutamorphError
from mutamorph.data.formats import categories
from mutamorph.data.frames import lowest_codes
from mutamorph.data.splits import read_split
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.settings import SubjectsConfig
from tests.data.reading import label_names, read

TABLE = pd.DataFrame(
    {
        "price": [1200.5, -5, np.nan, 9],
        "city": ["Paris", "Berlin", "Berlin", None],
        "region": [10, 2, None, 1],
        "owner": [True, False, True, True],
        "label": ["no", "no", "yes", "yes"],
    }
)
ROWS = [[1200.5, 1, 2, 1], [-5, 0, 1, 0], [np.nan, 0, -1, 1], [9, -1, 0, 1]]
LISTED = {"city": ["Berlin", "Paris"], "region": [1, 2, 10]}


def typed(*rows, separator=";"):
    text = "\n".join(["price;city;region;owner;label", *rows]).replace(";", separator)
    return lambda path: path.write_text(text, "utf-8")


@pytest.mark.parametrize(
    ("suffix", "save"),
    [
        ("csv", lambda path: TABLE.to_csv(path, index=False)),
        ("csv", TABLE.to_csv),
        ("csv", TABLE.reset_index().to_csv),
        ("csv", TABLE.reset_index(names="Unnamed: 0").to_csv),
        ("csv", lambda path: TABLE.to_csv(path, sep=";", decimal=",", na_rep="#N/A")),
        ("tsv", lambda path: TABLE.to_csv(path, sep="\t", na_rep="NA", encoding="utf-8-sig")),
        ("parquet", TABLE.set_axis([7, 3, 4, 9]).to_parquet),
        ("parquet", TABLE.set_axis(pd.Index([7, 3, 4, 9], name="id")).to_parquet),
        ("parquet", TABLE.astype({"city": "category", "region": "Int64"}).to_parquet),
        ("jsonl", lambda path: TABLE.to_json(path, orient="records", lines=True)),
        (
            "csv",
            typed(
                "1\xa0200,5;PARIS;10,0;TRUE;no",
                "\u22125;berlin;02;FALSE;no",
                "-;Berlin ;;TRUE;yes",
                "9;;1;TRUE;yes",
            ),
        ),
        (
            "csv",
            typed(
                "$1,200.50;Paris;10;true;no",
                "-$5.00;Berlin;2;false;no",
                "None;Berlin;?;true;yes",
                "$9.00;?;1;true;yes",
                separator="\t",
            ),
        ),
        (
            "csv",
            typed(
                "-;;;;",
                "1.200,50 €;Paris;10;true;no",
                "-5,00\xa0€;Berlin;2;false;no",
                ";Berlin;;true;yes",
                "9 €;;1;true;yes",
            ),
        ),
    ],
)
def test_a_table_gives_the_same_rows_however_it_was_saved(tmp_path, suffix, save):
    save(path := tmp_path / f"saved.{suffix}")
    TABLE.to_csv(plain := tmp_path / "plain.csv", index=False)
    for data in (
        read("tabular", path, categories=LISTED),
        read("tabular", path, train=plain, categorical=["region"]),
    ):
        np.testing.assert_array_equal(data.items.clip(lowest_codes(data.columns)), ROWS)
        assert label_names(data) == TABLE["label"].tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("job,label\nclerk,1\nnurse,0\n", r"data\.categories: .* job .*\[clerk, nurse\]"),
        ("rate,label\n9%,1\n12.5 %,0\n", "line 2: '9%' in column 'rate' has two readings"),
        ("cost,label\n$5,1\n€6,0\n", "line 3: '€6' in column 'cost' is not a number"),
        ("cost,label\n5,1\n(6),0\n", r"line 3: '\(6\)' in column 'cost' is not a number"),
        ("pay;rate\n950;0,5\n1.200;2\n", "line 3: '1.200' in column 'pay' has two readings"),
        ("size,class,target\n1,2,0\n", r"class, target.*data\.label_column"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "looks like data. Add a header"),
        ("x,s,p\nx,y,e\n", "looks like data. Add a header"),
        ("0,0,1\n1,0,1\n", "add a header row"),
        ("size|age|label\n1|2|a\n3|4|b\n", "only the column .* Separate its cells"),
        ("size age label\n1 2 a\n3 4 b\n", "only the column .* Separate its cells"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    with pytest.raises(MutamorphError, match=message):
        lowest_codes(read("tabular", tmp_path / "t.csv").columns)


def test_table_rows_are_read_as_the_training_rows_say(tmp_path):
    (tmp_path / "train.csv").write_text("size,kind,label\n1,b,0\n3,7,1\n,a,1\n")
    (tmp_path / "test.csv").write_text("Kind;SIZE\n7;2,5\nnew;NA\n")
    data = read("tabular", tmp_path / "test.csv", train=tmp_path / "train.csv")
    np.testing.assert_array_equal(data.items.clip(-1), [[2.5, 0], [np.nan, -1]])
    assert (data.columns[0].mean, data.columns[1].categories) == (2, ("7", "a", "b"))
    (tmp_path / "test.csv").write_text("kind,size\na,big\n")
    with pytest.raises(MutamorphError, match="line 2: 'big' in column 'size'"):
        read("tabular", tmp_path / "test.csv", train=tmp_path / "train.csv")


def test_a_saved_categorical_keeps_the_codes_that_pandas_gives_it(tmp_path):
    sizes = pd.Categorical(["small", "large", "huge"], ["small", "medium", "large", "huge"])
    pd.DataFrame({"size": sizes, "label": [0, 1, 1]}).to_parquet(tmp_path / "train.parquet")
    (tmp_path / "test.csv").write_text("size,label\nsmall,0\nlarge,1\nhuge,1\n")
    data = read("tabular", tmp_path / "test.csv", train=tmp_path / "train.parquet")
    np.testing.assert_array_equal(data.items[:, 0], sizes.codes)


def test_a_row_has_the_same_values_whichever_rows_are_drawn(tmp_path):
    table = pd.DataFrame({"job": [f"job {n % 40}" for n in range(100)], "label": [0, 1] * 50})
    table.to_csv(path := tmp_path / "t.csv", index=False)
    expected = pd.Categorical(table["job"]).codes
    for limits in ({}, {"limit": 3}, {"train_limit": 4}):
        data = read("tabular", path, train=path, **limits)
        np.testing.assert_array_equal(data.items[:, 0], expected[data.names.astype(int)])


def test_listed_categories_give_their_own_order(tmp_path):
    (path := tmp_path / "t.csv").write_text("area,smokes\nNA,yes\nEU,no\nother,\n")
    data = read("tabular", path, categories={"Area": ["NA", "EU"], "smokes": [True, False]})
    assert data.items.clip(-1).tolist() == [[0, 0], [1, 1], [-1, -1]]
    with pytest.raises(MutamorphError, match="none is among the model's 1, 2"):
        read("tabular", path, categories={"area": [1, 2], "smokes": ["yes", "no"]})


@given(st.lists(st.integers(-20, 120), min_size=1), st.sampled_from(["{}", "{}.0", "{},00"]))
def test_numbers_as_categories_get_the_codes_that_pandas_gives(values, spelling):
    known = categories.sorted_categories(pd.Series(list(map(str, values))))
    found = categories.codes(pd.Series(list(map(spelling.format, values))), known)
    np.testing.assert_array_equal(found, pd.Categorical(values).codes)


def test_trained_weights_keep_the_codes_that_they_were_saved_with(tmp_path):
    saved = {"column 1": None, "region": ["1", "10", "2", "2.0"], "rate": ["10%", "9%"]}
    columns = [{"name": name, "categories": values} for name, values in saved.items()]
    blueprint = json.dumps({"outputs": 2, "columns": columns})
    save_file(
        {"w": np.zeros(1)}, weights := str(tmp_path / "w.safetensors"), {"blueprint": blueprint}
    )
    (tmp_path / "t.csv").write_text(",rate,region\n0,9%,2.0\n1,10%,2\n2,9%,10.0\n")
    data = {"format": "tabular", "test": str(tmp_path / "t.csv")}
    model = {"source": "builtin:table_mlp", "weights": weights}
    config = SubjectsConfig(subjects={"s": {"data": data, "model": model}})
    assert read_split(config.data_spec("s"), "test").items.tolist() == [
        [0, 3, 1],
        [1, 2, 0],
        [2, 1, 1],
    ]

    other = data | {"columns": ["region"], "categories": {"region": [1, 2, 10]}}
    with pytest.raises(MutamorphError, match="trained with other columns or category codes"):
        ConfiguredSubject({"data": other, "model": model}).load()
