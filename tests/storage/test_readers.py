"""Files as people save them give the clean file's table, or a refusal that names the cause."""

import gzip
import io
import json
import zipfile

import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from api_schemas.dataset import ReadOptions
from api_schemas.errors import EquipoiseError
from api_schemas.limits import Limits
from storage.readers import read_file
from storage.readers.profile import describe_columns

CLEAN = "z,income,city,code\n1,1234.5,Zürich,007\n0,-0.25,None,012\n1,,São Paulo,7\n0,80,None,012\n"
EXPECTED = {
    "z": [1, 0, 1, 0],
    "income": [1234.5, -0.25, None, 80],
    "city": ["Zürich", "None", "São Paulo", "None"],
    "code": ["007", "012", "7", "012"],
}
HEADER, _, BODY = CLEAN.partition("\n")
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(data, limits=None, **options):
    data = data.encode() if isinstance(data, str) else data
    return read_file(data, ReadOptions(**options), Limits(**limits or {}))[0]


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def workbook(**sheets):
    def write(buffer):
        with pd.ExcelWriter(buffer) as book:
            for name, rows in sheets.items():
                pd.DataFrame(rows).to_excel(book, sheet_name=name, header=False, index=False)

    return written(write)


SHEET = [list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]
RECORDS = pl.DataFrame(EXPECTED, strict=False).to_dicts()
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": EUROPEAN,
    "European thousands": EUROPEAN.replace("1234", "1.234"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "spaced thousands": EUROPEAN.replace("1234", "1\u00a0234"),
    "currency": CLEAN.replace("1234.5", "$1234.50").replace("-0.25", "($0.25)"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "title": "Study 7, final export\n\n" + CLEAN,
    "padded title": "Study 7;;;\n;;;\n" + EUROPEAN,
    "title of several cells": "Exported,2024-05-01,by the clinic,\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "blank rows": CLEAN.replace("012\n", "012\n\n,,,\n  \n"),
    "padding": CLEAN.replace(",", " , "),
    "quoted": "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    **{f"missing as {text}": CLEAN.replace(",,", f",{text},") for text in ("NA", "N/A", "NULL", ".", " NA ", "NaN")},
    "gzip": gzip.compress(CLEAN.encode()),
    "JSON": json.dumps(RECORDS, indent=1),
    "JSON with NaN": json.dumps(RECORDS).replace("null", "NaN"),
    "JSON with quoted numbers": json.dumps(RECORDS).replace("1234.5", '"1234.5"'),
    "JSON in an object": json.dumps({"count": 4, "data": RECORDS}),
    "JSON columns": json.dumps(EXPECTED),
    "JSON Lines": "\n".join(map(json.dumps, RECORDS)),
    "JSON Lines with CR": "\r".join(map(json.dumps, RECORDS)),
    "Parquet": written(pl.DataFrame(RECORDS).write_parquet),
    "Excel": workbook(notes=[["About this file"]], data=[["A title", None, None, None], [None] * 4, *SHEET]),
    "Stata": written(lambda buffer: pd.DataFrame(EXPECTED).to_stata(buffer, write_index=False, version=118)),
}


@pytest.mark.parametrize("name", SAVED)
def test_the_same_table_however_it_is_saved(name):
    assert read(SAVED[name]).to_dict(as_series=False) == EXPECTED


@pytest.mark.parametrize("text", ['"",z,x\n"1",0,2.5\n"2",1,3.5\n', '"z" "x"\n"1" 0 2.5\n"2" 1 3.5\n'])
def test_rs_row_names(text):
    assert read(text).to_dict(as_series=False) == {"column_1": [1, 2], "z": [0, 1], "x": [2.5, 3.5]}


@pytest.mark.parametrize(
    ("data", "options", "code", "words"),
    [
        ("", {}, "empty_file", "no header"),
        (HEADER, {}, "empty_file", "no rows"),
        ("1,2.5\n0,3.5\n", {}, "no_header", "only numbers"),
        (CLEAN.replace("city", "z "), {}, "repeated_column", "'z'"),
        (CLEAN.replace("None,012\n1", "None\n1"), {}, "ragged_row", "Row 2 does not have the header's 4 fields, but 3"),
        (CLEAN.replace("São ", "São, "), {}, "ragged_row", "Row 3 does not have the header's 4 fields, but 5"),
        (CLEAN[:-10], {}, "ragged_row", "cut off"),
        (CLEAN.replace("007", '"007'), {}, "unclosed_quote", "row 1"),
        (SAVED["gzip"][:-9], {}, "unreadable_file", "gzip"),
        (SAVED["Parquet"][:-9], {}, "unreadable_file", "Parquet"),
        (SAVED["Excel"][:-99], {}, "unreadable_file", "workbook"),
        (SAVED["Stata"][:-200], {}, "unreadable_file", "Stata"),
        (SAVED["JSON"][:-9], {}, "unreadable_file", "JSON"),
        (SAVED["JSON Lines"][:-9], {}, "unreadable_file", "JSON"),
        (b"\x89PNG\r\n\x1a\n\0\0", {}, "unreadable_file", "no format"),
        ("z;x\n1;1.234\n0;12.500\n", {}, "ambiguous_number", "'1.234' in row 1"),
        ("z;x\n1;5\n\n;\n1;5\n0;12.500\n0;12.500\n", {}, "ambiguous_number", "'12.500' in row 3"),
        (CLEAN, {"decimal": ","}, "wrong_decimal", "'1234.5' in row 1"),
        (SAVED["Windows-1252"], {"encoding": "utf-8"}, "wrong_encoding", "not utf-8"),
        (CLEAN, {"sheet": "a"}, "option_does_not_apply", "sheet"),
        (workbook(a=SHEET, b=SHEET), {}, "sheet_needed", "'a', 'b'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "_" in value else "",
)
def test_refusals(data, options, code, words):
    with pytest.raises(EquipoiseError) as refusal:
        read(data, **options)
    assert refusal.value.problem.code == code
    assert words in refusal.value.problem.detail


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("z;x\n1;1.234\n0;12.500\n", {"decimal": ","}, [1234, 12500]),
        ("z;x\n1;1.234\n0;12.500\n", {"decimal": "."}, [1.234, 12.5]),
        ("z;x;w\n1;1.234;0,5\n0;12.500;1\n", {}, [1234, 12500]),
        ("z,x\n1,1.234\n0,12.500\n", {}, [1.234, 12.5]),
        ('z,x,w\n1,"1,234",0.5\n0,12,1\n', {}, [1234, 12]),
        ('z,x\n1,"1,234"\n0,12\n', {}, ["1,234", "12"]),
        ("z,x\n1,12%\n0,5%\n", {}, ["12%", "5%"]),
        ("z,x\n1,$1\n0,€2\n", {}, ["$1", "€2"]),
        ("z,x\n1,NA\n0,EU\n", {}, [None, "EU"]),
        ("z,x\n1,NA\n0,-\n", {"na_values": ["-"]}, ["NA", None]),
        ("z,x\n1,-999.0\n0,2.5\n", {"na_values": ["-999"]}, [None, 2.5]),
        ("z,x\n1,-999.000\n0,2\n", {"na_values": ["-999"]}, [None, 2]),
        ("z,x\nNA,NA\n0,2.5\n", {}, [None, 2.5]),
        ("z,x\n1,TRUE\n0,false\n", {}, [True, False]),
        ('z,x\n1,"two\nlines"\n0,b\n', {}, ["two\nlines", "b"]),
        ("z,x\n1,12345678901234567890\n0,12345678901234567891\n", {}, ["12345678901234567890", "12345678901234567891"]),
        ("z,x\n1,Žár\n".encode("cp1250"), {"encoding": "cp1250"}, ["Žár"]),
        (workbook(a=SHEET, b=[["z", "x"], [1, 1.23456789e-12]]), {"sheet": "b"}, [1.23456789e-12]),
    ],
    ids=lambda value: "",
)
def test_values(text, options, values):
    assert read(text, **options)["x"].to_list() == values


def test_a_column_that_changes_type_late():
    frame = read("a,b,c\n" + "1,1.5,1\n" * 300_000 + "2.5,oops,007\n")
    assert frame.height == 300_001
    assert frame.row(-1) == (2.5, "oops", "007")


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_value_labels_and_missing_codes(kind, tmp_path):
    frame = pd.DataFrame({"z": [0.0, 1, 1], "age": [30, 99, -1 if kind == "sav" else "a"]})
    options = {"missing_ranges": {"age": [-1]}} if kind == "sav" else {"missing_user_values": {"age": ["a"]}}
    labels = {"z": {0: "placebo", 1: "drug"}, "age": {99: "refused"}}
    getattr(pyreadstat, f"write_{kind}")(frame, tmp_path / "file", variable_value_labels=labels, **options)
    data = (tmp_path / "file").read_bytes()
    assert read(data).rows() == [("placebo", "30"), ("drug", "refused"), ("drug", None)]
    assert read(data, na_values=["refused"])["age"].to_list() == [30, None, None]
    assert read(data, value_labels=False).rows() == [(0, 30), (1, 99), (1, None)]


def test_sas_transport(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"z": [0.0, 1], "x": [2.5, None]}), tmp_path / "file")
    assert read((tmp_path / "file").read_bytes()).rows() == [(0, 2.5), (1, None)]


def zip_bomb(buffer):
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", b" " * 10**6)


@pytest.mark.parametrize(
    ("data", "limits"),
    [
        *((SAVED[name], {"max_rows": 3}) for name in ("clean", "JSON", "Parquet", "Excel", "Stata")),
        (CLEAN, {"max_columns": 3}),
        (CLEAN, {"max_cells": 15}),
        (gzip.compress(b"a" * 10**6), {"max_decompressed_bytes": 10**5}),
        (written(zip_bomb), {"max_decompressed_bytes": 10**5}),
        ("[" * 100_000, {}),
        (json.dumps([{f"k{number}": 1} for number in range(30_000)]), {}),
        (json.dumps([{f"k{number % 4_000}": 1} for number in range(30_000)]), {}),
        (CLEAN.replace("city", "c" * 1_001), {}),
    ],
    ids=lambda value: "",
)
def test_limits(data, limits):
    with pytest.raises(EquipoiseError) as refusal:
        read(data, limits)
    assert refusal.value.problem.status == 413


def test_keys_inside_a_cell_do_not_become_columns():
    assert read(json.dumps([{"x": {f"k{number}": 1}} for number in range(30_000)])).estimated_size() < 10**6


def test_brackets_in_text_are_not_nesting():
    assert read(json.dumps([{"x": '\\"' + "[" * 99}, {"x": "NaN?"}]))["x"][1] == "NaN?"


@given(st.sampled_from(["clean", "semicolons and decimal commas", "JSON", "JSON Lines"]), st.data())
def test_a_damaged_file_is_read_or_refused(name, data):
    text = SAVED[name]
    place = data.draw(st.integers(0, len(text)))
    damaged = (
        text[:place]
        + data.draw(st.text(',;"\n\r\t .-{}[]*^$e1', max_size=4))
        + text[place + data.draw(st.integers(0, 9)) :]
    )
    try:
        frame = read(damaged)
    except EquipoiseError as error:
        assert error.problem.status in (413, 422)
    else:
        assert [column.name for column in describe_columns(frame)] == frame.columns


def test_the_profile():
    columns = describe_columns(read(CLEAN.replace("city", "^c.*$")))
    assert [(one.name, one.type, one.missing, one.distinct) for one in columns] == [
        ("z", "number", 0, 2),
        ("income", "number", 1, 3),
        ("^c.*$", "text", 0, 3),
        ("code", "text", 0, 3),
    ]


def test_a_word_far_down_a_column_of_decimals_is_kept_as_text():
    frame, _ = read_file(b"x,y\n" + b"0.25,0.5\n" * 300_000 + b"n.d.,1.5\n", ReadOptions(), Limits())
    assert (frame.row(0), frame.row(-1)) == (("0.25", 0.5), ("n.d.", 1.5))
