"""A table as people save it gives the clean table's numbers, or a message with the cause."""

import datetime
from pathlib import Path
from unittest import mock

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import REFERENCE
from hypothesis import given, settings
from hypothesis import strategies as st

import sweep
from sweep.inputs import real_array
from sweep.model.parse import parse
from sweep.model.table import columns
from sweep.model.table.table import TableKeys, load

X = np.array([0.3, 1.9, 0.8, 2.6, 1.1, 0.2, 2.2, 1.4, 2.9, 0.6, 1.7, 2.4])
Y = np.arange(12.0)
ALTERNATE = np.array([[0, 1], [1, 0]] * 6)
RUN = {"features": "laplace", "n": 8, "ridge": 0.01, "seeds": 1, "workers": 1}


def read(data, target="y", **keys):
    try:
        return load(parse(TableKeys, {"data": data, "target": target} | keys))
    except ValueError as error:
        raise sweep.InputError(str(error)) from None


def sample(name):
    return REFERENCE / "tables" / f"{name}.csv"


def frame():
    rng = np.random.default_rng(0)
    kinds = rng.choice(["None", "é, or so", "f", "4"], 30)
    return pd.DataFrame({"u": rng.normal(size=30), "kind": kinds, "y": rng.random(30) * 1e-7})


def assert_same(found, expected):
    np.testing.assert_array_equal(found.inputs, expected.inputs)
    np.testing.assert_array_equal(found.labels, expected.labels)


@pytest.mark.parametrize(
    ("name", "inputs", "labels"),
    [
        ("bars-in-header", [X], Y),
        ("comment-line", [X], Y),
        ("decimal-comma", [X], Y),
        ("digit-category-solvent", [ALTERNATE, X], Y),
        ("case-merges-Co-CO", [ALTERNATE, X], Y % 2 * 10),
        ("trailing-comma-rows", [Y + 1, X], Y * 7 % 12),
    ],
)
def test_untidy_files_are_read(name, inputs, labels):
    table = read(sample(name))
    np.testing.assert_array_equal(table.inputs, np.column_stack(inputs))
    np.testing.assert_array_equal(table.labels[:, 0], labels)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("extra-cell-shifts-columns", "row 2 has more cells than the header"),
        ("duplicate-header-target", "two columns are called 'y'"),
        ("month-dates-become-categories", "'date', row 2: 'Jan-20' is a date.*`categorical`"),
        ("total-row", r"row 14 \(Total, 18.1, 66\) is a total"),
        ("r-NA", "'x', row 5: 'NA' is a missing value.*missing = \"drop\""),
        ("excel-cp1252", "not UTF-8"),
    ],
)
def test_ambiguous_files_are_refused_by_their_cause(name, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.run(data=sample(name), target="y", **RUN)


def test_missing_and_categorical_settle_them():
    np.testing.assert_array_equal(read(sample("r-NA"), missing="drop").inputs[:, 0], X[Y != 3])
    dates = read(sample("month-dates-become-categories"), categorical="date")
    assert "input date: 3 categories (Feb-20, Jan-20, Mar-20)" in dates.notes
    regions = {"region": ["NA", "EU", "AS"] * 4, "code": [1, 2] * 6, "y": Y}
    with pytest.raises(sweep.InputError, match="'NA' is a missing value"):
        read(regions)
    assert read(regions, categorical=["region", "code"]).inputs.shape == (12, 5)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("t.csv", {}),
        ("t.csv", {"sep": ";", "decimal": ","}),
        ("t.csv", {"decimal": ","}),
        ("t.tsv", {"sep": "\t"}),
        ("t.txt", {"sep": "|"}),
        ("t.csv", {"index": True}),
        ("t.csv", {"encoding": "utf-8-sig", "lineterminator": "\r\n"}),
        ("t.csv", {"quoting": 1}),
        *((f"t.csv.{suffix}", {}) for suffix in ("gz", "bz2", "xz", "zip")),
    ],
)
def test_ways_of_saving_text_keep_every_digit(name, options):
    frame().to_csv(name, **{"index": False} | options)
    assert_same(read(name), read(frame()))


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("Yields of March\n\n", ""),
        ("Yields of March,,\n,,\n", ",,\nSource: our own,,\n"),
        ("Exported on,2024-03-01\nBy,someone\n", "\n\n"),
        ("# made by a script, with care, today\n", "# the end\n"),
        ("sep=,\n", "u,kind,y\n"),
    ],
)
def test_titles_and_footnotes_are_passed_over_and_noted(above, below):
    Path("t.csv").write_text(above + frame().to_csv(index=False) + below, encoding="utf-8")
    table = read("t.csv")
    assert_same(table, read(frame()))
    assert table.notes[0].startswith("skipped as titles or remarks: row(s) 1")


def test_semicolons_with_a_decimal_comma_in_every_cell():
    Path("t.csv").write_text("u;v;y\n1,125;2,250;3,500\n4,125;5,250;6,500\n7,125;1,250;2,500\n")
    assert read("t.csv").inputs[0].tolist() == [1.125, 2.25]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('u,y\n"1,125",1\n"4,125",2\n"7,125",4\n', "'1,125' may hold a thousands separator"),
        ("u;y\n950;1\n4.125;2\n700;4\n", "row 3: '4.125' may hold a thousands separator"),
        ('y,u\n1,a\n2,b\n3,a\n4,"b\n5,a\n6,b\n', "a quote in row 5 is never closed"),
        ("5,3\n1,2\n4,7\n", "row 1 holds only numbers; add a header"),
    ],
)
def test_text_that_could_be_misread_is_refused(text, message):
    Path("t.csv").write_text(text)
    with pytest.raises(sweep.InputError, match=message):
        read("t.csv")


def test_binary_files_and_arrays():
    table = frame().round(12)  # a workbook keeps 15 or 16 digits
    table.to_parquet("t.parquet")
    book = openpyxl.Workbook()
    for row in [["Yields"], [], list(table), *table.to_numpy().tolist()]:
        book.active.append(row)
    book.save("t.xlsx")
    for name in "t.parquet", "t.xlsx":
        assert_same(read(name), read(table))

    x, expected = np.column_stack([X, X * X]), read({"u": X, "v": X * X, "y": Y})
    np.save("t.npy", np.column_stack([x, Y]))
    np.savez("t.npz", x=x, y=Y)
    for data, target in [("t.npy", 2), ("t.npz", "y"), (x, Y), (x.tolist(), Y.tolist())]:
        assert_same(read(data, target), expected)


def test_true_and_false_are_a_number_as_an_input_and_classes_as_the_target():
    truths = pd.DataFrame({"u": X > 1, "y": Y > 3})
    truths.to_csv("t.csv")
    for table in read(truths), read("t.csv"):
        assert table.classes and table.inputs[:, 0].tolist() == (X > 1).tolist()


def test_a_column_given_as_the_target_is_no_input():
    table = frame()
    assert_same(read(table, table.y), read(table))
    assert (
        "input copy equals the target; list it in ignore" in read(table.assign(copy=table.y)).notes
    )


def test_paths_are_relative_to_their_workflow():
    Path("study").mkdir()
    frame()[:20].to_csv("study/train.csv")
    frame()[20:].to_csv("study/test.csv")
    Path("study/flow.toml").write_text('data = "train.csv"\ntest = "test.csv"\ntarget = "y"')
    expected = sweep.run(data=frame()[:20], test=frame()[20:], target="y", **RUN)
    assert sweep.run("study/flow.toml", **RUN).test_error.item() == expected.test_error.item()


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("u", "", "column 'u', row 7: the empty cell is a missing value"),
        ("u", "-", "column 'u', row 7: '-' is a missing value"),
        ("u", "1,5", "column 'u', row 7: '1,5' is not a plain number"),
        ("u", "1_5", "'1_5' is not a plain number"),
        ("u", "1\0", "NUL bytes"),
        ("y", "inf", "column 'y', row 7: 'inf' is not a finite"),
    ],
)
def test_a_bad_cell_is_named(column, cell, message):
    table = frame().astype(object)
    table.loc[5, column] = "here"
    Path("t.csv").write_text(table.to_csv(index=False).replace("here", f'"{cell}"'), "utf-8")
    with pytest.raises(sweep.InputError, match=message):
        read("t.csv")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"data": frame().assign(id=[f"item {i}" for i in range(30)])}, "'id' holds 30 different"),
        ({"data": frame().assign(share=["5%", "10%"] * 15)}, "'5%' is not a plain number"),
        ({"data": frame().assign(day=datetime.datetime(2024, 3, 1))}, "is a date"),
        ({"data": frame().assign(y=1)}, "the target is the same in all rows"),
        ({"data": frame().assign(u=np.nan), "missing": "drop"}, "no row is complete"),
        ({"data": "absent.csv"}, "cannot read absent.csv: No such file"),
        ({"data": 3}, "data: must be a file, a DataFrame or an array"),
        ({"target": "yy"}, "did you mean 'y'"),
        ({"target": np.ones(7)}, "target: has 7 rows, but the table has 30"),
        ({"target": ["kind", "y"]}, "'kind' holds classes, so it must be the only target"),
        ({"target": -1}, "columns go by name, and the last is 'y'"),
        ({"target": frame().y[::-1]}, "target: its index .* another order.*to_numpy"),
        ({"groups": frame().kind[::-1]}, "groups: its index .* another order"),
        ({"test": (frame(), frame().y[::-1])}, "test: y: its index .* another order"),
        ({"pilot": 25}, "pilot: needs 25 rows"),
        ({"test_rows": 30}, "test_rows: must be fewer"),
        ({"test": frame(), "test_rows": 3}, "test_rows: the test table"),
        ({"test": frame()[["u", "y"]]}, "test: has no column 'kind'"),
        ({"test": frame().assign(u=np.nan)}, "'u', row 0 of test"),
        ({"test": frame(), "groups": "kind"}, "groups: 4 are in both data and test"),
        ({"groups": np.ones(30)}, "groups: all rows are in one group"),
        ({"features": ["precomputed", "laplace"]}, "must be the only kernel"),
        ({"features": "precomputed"}, "needs a square matrix"),
        ({"features": "precomputed", "data": np.tri(12), "target": Y}, "must be symmetric"),
        ({"features": "precomputed", "data": abs(X - X[:, None]), "target": Y}, "must be positive"),
        ({"features": lambda x, z: -x @ z.T}, "features: lambda: it is not positive"),
    ],
)
def test_a_mistake_is_named(keys, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.run(**{"data": frame(), "target": "y"} | RUN | keys)


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.xz", "zip", "xlsx", "npy", "npz", "parquet"])
@pytest.mark.parametrize("content", [b"", b"x,y\n1,2\n" * 9])
def test_a_file_that_is_not_what_its_name_says_is_refused(suffix, content):
    Path(f"t.{suffix}").write_bytes(content)
    with pytest.raises(sweep.InputError, match=f"cannot read t.{suffix}"):
        read(f"t.{suffix}")


def test_sums_without_a_label_are_named_too():
    pd.DataFrame({"x": [*X, X.sum()], "y": [*Y, Y.sum()]}).to_csv("t.csv", index=False)
    with pytest.raises(sweep.InputError, match=r"row 14 .* is a total"):
        read("t.csv")


def test_masked_entries_are_missing():
    x, y = np.ma.masked_equal(np.c_[X, Y], 0.8), np.ma.masked_equal(Y.astype(int), 5)
    gaps, labels = x.filled(np.nan), np.where(Y == 5, np.nan, Y)
    expected = read(gaps, labels, test=(gaps, labels), missing="drop")
    assert expected.rows == 10
    assert_same(read(x, y, test=(x, y), missing="drop"), expected)
    records = np.ma.array(np.rec.fromarrays([X, Y], names="u,y"), mask=[(u < 1, 0) for u in X])
    assert read(records, missing="drop").rows == 8
    with pytest.raises(sweep.InputError, match="is a missing value"):
        read(x, Y)
    with pytest.raises(sweep.InputError, match="x holds masked entries"):
        real_array("x", x)


def test_rows_without_common_labels_are_paired_by_position():
    table = pd.DataFrame({"u": X, "y": Y})[::-1]
    for data in table[["u"]], table[["u"]].to_numpy(), table[["u"]].set_axis(Y + 100):
        assert_same(read(data, table.y), read(table))


def lines(kinds=("red", "blue") * 6):
    return [f"{kind},{u},{y}" for kind, u, y in zip(kinds, X, Y)]


def read_lines(rows):
    Path("t.csv").write_text("\n".join(["kind,u,y", *rows]))
    return read("t.csv")


@pytest.mark.parametrize(
    ("rows", "number"),
    [
        ([*lines(), "Mean,1.5,5.5", "SD,0.9,3.6"], 14),
        ([*lines()[:6], "Total,6.9,15", *lines()[6:], "Total,11.2,51"], 8),
        (["Total,6.9,15", *lines()[:6], "Total,11.2,51", *lines()[6:]], 2),
        ([*lines()[:6], "Mean,1.15,2.5", *lines()[6:], "Mean,1.87,8.5"], 8),
        (["Total,18.1,66", *lines()], 2),
    ],
)
def test_summary_rows_are_refused(rows, number):
    with pytest.raises(sweep.InputError, match=f"row {number} .* is a total or a summary"):
        read_lines(rows)


@pytest.mark.parametrize(
    "kinds",
    [
        ["total", "partial", "total"] * 4,
        ["a", "b", "a", "total"] * 3,
        ["good"] * 5 + ["average"] + ["poor"] * 6,
        ["ND"] * 11 + ["SD"],
        ["#1", "#fff", "B2"] * 4,
    ],
)
def test_categories_that_look_like_summaries_or_comments_are_kept(kinds):
    assert read_lines(lines(kinds)).rows == 12


@pytest.mark.parametrize("first", ["# red", "#red", "# green"])
def test_a_row_that_is_commented_out_is_skipped_and_noted(first):
    table = read_lines([f"{first},1,2", *lines()])
    assert_same(table, read_lines(lines()))
    assert table.notes[0] == "skipped as titles or remarks: row(s) 2"


@given(
    words=st.lists(
        st.sampled_from(["", "NA", "-", "1", " 2.5", "2,5", "1e3", "1_0", "−3", "NAN", "inf", "x"]),
        min_size=1,
        max_size=4,
    ),
    commas=st.booleans(),
)
@settings(max_examples=400)
def test_a_column_read_at_once_is_the_same_as_cell_by_cell(words, commas):
    def outcome():
        cells = pd.Series(words, dtype=object, name="u")
        try:
            column = columns.read_column(cells, categorical=False, decimal_commas=commas)
        except ValueError as error:
            return str(error)
        return str(column.values), column.levels

    quick = outcome()
    with mock.patch.object(columns, "_plain_numbers", return_value=None):
        assert outcome() == quick
