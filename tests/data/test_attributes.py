import datetime

import numpy as np
import openpyxl
import pytest

from osrlib.data import AttributeTable, attributes, load_attributes

CLEAN = "class,petals,height,yellow\nPensée,5,0.15,yes\nOxeye daisy,21,1.5,no\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
ROWS = [["class", "petals", "height", "yellow"], ["Pensée", 5, 0.15, True]]
ROWS += [["Oxeye daisy", "21", "1,5", "No"]]


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        path = tmp_path / "table.csv"
        if isinstance(content, dict):
            book = openpyxl.Workbook()
            for title, rows in content.items():
                page = book.create_sheet(title)
                for row in rows:
                    page.append(row)
            book.save(path := tmp_path / "table.xlsx")
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_attributes(path, **options)

    return load


ORDINARY = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": GERMAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "titles": "Flowers, spring;;;\nBy us, for us\n\n" + GERMAN.replace("\n", "\n;;;\n"),
    "excel hint": "sep=;\n" + GERMAN,
    "quoted commas": CLEAN.replace("0.15", '"0,15"').replace("1.5", '"1,5"'),
    "spaces": CLEAN.replace(",", " , ").replace("yes", "YES"),
    "percent": CLEAN.replace("0.15", "15 %"),
    "margins": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "blank corner": CLEAN.replace("class", ""),
    "id, notes, names last": "id,petals,height,yellow,Notes,Class\n"
    "1,5,.15,true,shy,Pensée\n2,21,15e-1,false,,Oxeye daisy\n",
    "xlsx": {"Read me": [["About"]], "Data": [["Flowers"], [], *ROWS]},
}


@pytest.mark.parametrize("form", ORDINARY)
def test_ordinary_files_give_the_clean_table(load, form):
    table = load(ORDINARY[form])
    assert table.class_names == ("Pensée", "Oxeye daisy")
    assert table.attribute_names == ("petals", "height", "yellow")
    np.testing.assert_array_equal(table.values, np.float32([[5, 0.15, 1], [21, 1.5, 0]]))
    assert table.values.dtype == np.float32


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0.15", ""), r"row 2, column 3 \('height'\): the cell is empty"),
        ("Title\n\n" + CLEAN.replace("21", "many"), "row 5, column 2 .*'many' is not a number"),
        (CLEAN.replace("21", "NaN"), "row 3, column 2 .*'NaN' is not a number"),
        (CLEAN.replace("21", "1e99"), "row 3, column 2 .*too large"),
        (CLEAN.replace("1.5", "1,5"), "row 3, column 5: .*no attribute name above it in row 1"),
        (CLEAN + "oxeye_Daisy,1,1,1\n", "row 4, column 1 .*repeats the class in row 3"),
        (CLEAN.replace("height", "Petals"), "row 1, column 3: 'Petals' repeats"),
        (CLEAN.replace("Pensée", ""), "row 2, column 1 .*has no name"),
        (CLEAN + "Total,26,1.65,1\n", "row 4, column 1 .*summary"),
        ("cat,1,0\ndog,0,1\n", "row 1, column 2: expected attribute names"),
        ("class;a\ncat;1,234\n", "row 2, column 2 .*could mean 1234 or 1.234.*decimal="),
        ("class;a;b\ncat;1.234;0,5\n", "row 2, column 2 .*could mean"),
        ("", "no table"),
        ("class,a,b\n", "no table"),
        (b"\xd0\xcf\x11\xe0\0\0", "neither readable text nor xlsx"),
        (b"PK\x03\x04 cut off", "not a readable xlsx"),
        ({"A": ROWS, "B": ROWS}, "several sheets.*'A', 'B'"),
        ({"A": [["class", "a"], ["cat", datetime.date(2020, 1, 5)]]}, "row 2, column 2 .*2020"),
    ],
)
def test_doubtful_files_name_the_place_and_cause(load, content, message):
    with pytest.raises(ValueError, match=rf"table\.\w+: .*{message}"):
        load(content)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("class,a\ncat,1.234\n", {}, 1.234),
        ("class;a;b\ncat;1,234;0,5\n", {}, 1.234),
        ("class;a;b\ncat;1.234;2.000,5\n", {}, 1234),
        ("class;a\ncat;1,234\n", {"decimal": ","}, 1.234),
        ("class;a\ncat;1,234\n", {"decimal": "."}, 1234),
        ({"A": [["class", "a", "b"], ["cat", 1.234, "2.000,5"]]}, {}, 1.234),
        ({"A": ROWS, "B": [["class", "a"], ["cat", 7]]}, {"sheet": "B"}, 7),
    ],
)
def test_doubt_is_settled_by_the_file_or_an_option(load, content, options, expected):
    assert load(content, **options).values[0, 0] == np.float32(expected)


def test_names_may_be_numbers_or_in_another_encoding(load):
    table = load(",0,1\n07,1,0\n08,0,1\n")
    assert (table.class_names, table.attribute_names) == (("07", "08"), ("0", "1"))
    assert load("class,a\nкот,1\n".encode("cp1251"), encoding="cp1251").class_names == ("кот",)


@pytest.mark.parametrize("content", [CLEAN, {"A": ROWS}])
@pytest.mark.parametrize(("limit", "unit"), [("MAX_CELLS", "cells"), ("MAX_BYTES", "bytes")])
def test_limits(load, monkeypatch, content, limit, unit):
    monkeypatch.setattr(attributes, limit, 10)
    with pytest.raises(ValueError, match=f"limit of 10 {unit}"):
        load(content)


def test_rows_match_whatever_the_order_case_and_spacing():
    table = AttributeTable(np.eye(4), ("Pensée", "Ox-eye daisy", "1", "-1"), tuple("abcd"))
    assert table.rows(["OXEYE_DAISY ", "pense\u0301e", -1, 1, "Pensée"]).tolist() == [1, 0, 3, 2, 0]
    with pytest.raises(ValueError, match=r"no attributes: 'rose', 'pensee' \(.* 'Pensée'\)"):
        table.rows(["rose", "1", "pensee", "rose"])


def test_a_table_refuses_wrong_shapes_and_repeated_classes():
    with pytest.raises(ValueError, match=r"shape \(2, 2\).*\(2, 1\)"):
        AttributeTable(np.eye(2), ("a", "b"), ("x",))
    with pytest.raises(ValueError, match="same name"):
        AttributeTable(np.eye(2), ("a b", "A_b"), ("x", "y"))
