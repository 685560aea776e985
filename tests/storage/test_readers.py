"""Files as people save them give the clean file's table, or a refusal that names the cause."""

import bz2
import gzip
import json
import lzma

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from api_schemas.dataset import ReadOptions
from api_schemas.errors import EquipoiseError
from api_schemas.limits import Limits
from storage.readers import read_file
from storage.readers.profile import describe_columns
from tests.support.files import binary_workbook, workbook, written, zipped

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
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped({"export/": "", "export/a.csv": CLEAN, "__MACOSX/._a.csv": "x", "export/.DS_Store": "x"}),
    "zipped workbook": zipped({"a.xlsx": workbook(data=SHEET)}),
    "totals": CLEAN + "Total,1314.25,,\nMean,438.08,,\n",
    "Excel with totals": workbook(data=[*SHEET, [2, 1314.25, "Grand Total", None]]),
    "Excel with a formula for its total": workbook(data=[*SHEET, ["Total", "=SUM(B2:B5)", None, None]]),
    "binary Excel with a chart": binary_workbook(SHEET),
    "Arrow": written(pl.DataFrame(RECORDS).write_ipc),
    "Arrow stream": written(pl.DataFrame(RECORDS).write_ipc_stream),
    **{
        f"pandas's JSON by {orient}": pd.DataFrame(EXPECTED).to_json(orient=orient, index=orient != "table")
        for orient in ("columns", "index", "split", "table")
    },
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
        (SAVED["JSON"][:-9], {}, "unreadable_file", "not valid JSON"),
        (SAVED["JSON Lines"][:-9], {}, "unreadable_file", "at line 4 column"),
        *((SAVED[name][:-9], {}, "unreadable_file", name) for name in ("bzip2", "xz", "zstd", "Arrow")),
        (zipped({"mimetype": "", "META-INF/manifest.xml": "<encryption-data>"}), {}, "password_protected", "workbook"),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), {}, "unreadable_file", "holds 'a.csv', 'b.csv'"),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), {}, "password_protected", "password"),
        ('z,x,w\n1,1.234,"0,75"\n0,2,1\n', {}, "ambiguous_number", "'1.234' in row 1"),
        ("z;x;w\n1;1.234;1,2\n0;2;1\n", {}, "ambiguous_number", "'1.234' in row 1"),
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
        ('z,x,w\n1,3.215,"1,2"\n0,2,"2,3"\n', {}, [3.215, 2]),
        ('z,x\n1,"1,2"\n0,"1,10"\n', {}, ["1,2", "1,10"]),
        ("z,x\n1,250.1\n0,250.10\n", {}, ["250.1", "250.10"]),
        ("z,x\n1,1e2\n0,10e1\n", {}, ["1e2", "10e1"]),
        ("z,x,a,b\np,1,1,1\nq,2,2,2\nMedia,1.5,7,9\n", {}, [1, 2, 1.5]),
        ("z,x\n1,2\nTotal,7\n", {}, [2, 7]),
        ("z,x\n1,2\n0,3\nTotal,7\n", {}, [2, 3, 7]),
        ("z,x\n" + "a,1\nb,2\n" * 5 + ",15\n", {}, [1, 2] * 5),
        ("z,x\n" + "a,1\nb,2\n" * 5 + ",16\n", {}, [1, 2] * 5 + [16]),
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


@pytest.mark.parametrize(
    ("data", "limits"),
    [
        *((SAVED[name], {"max_rows": 3}) for name in ("clean", "JSON", "Parquet", "Arrow", "Excel", "Stata")),
        (CLEAN, {"max_columns": 3}),
        (CLEAN, {"max_cells": 15}),
        (gzip.compress(b"a" * 10**6), {"max_decompressed_bytes": 10**5}),
        *((SAVED[name], {"max_decompressed_bytes": 50}) for name in ("bzip2", "xz", "zstd", "zip", "Arrow")),
        (zipped({"xl/workbook.xml": " " * 10**6}), {"max_decompressed_bytes": 10**5}),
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


def test_a_count_of_distinct_values_is_exact_or_says_that_it_is_not():
    few, many = (describe_columns(pl.DataFrame({"id": range(rows)}))[0] for rows in (2_000, 200_000))
    assert (few.distinct, few.distinct_is_estimate, many.distinct_is_estimate) == (2_000, False, True)


@pytest.mark.parametrize(
    ("data", "options", "code", "words"),
    [
        (
            "z,x\n1,NA\n0,NA\n1,.\n0,EU\n",
            {},
            "gap_tokens",
            "'x' has values that were taken as missing: 'NA' in 2 rows, '.' in 1",
        ),
        ("z,x\n1,NA\n0,0.1234\n", {}, "gap_tokens", "'NA' in 1 row"),
        ("z,x\n1,NaN\n0,0.1234\n", {}, "gap_tokens", "'NaN' in 1 row"),
        (CLEAN, {"na_values": ["80"]}, "gap_tokens", "'80' in 1 row"),
        (workbook(data=[["z", "x"], [1, "#DIV/0!"]]), {}, "gap_tokens", "'#DIV/0!' in 1 row"),
        (CLEAN, {"na_values": ["-99"]}, "option_matched_nothing", "'-99'"),
        (SAVED["Parquet"], {"decimal": ","}, "option_matched_nothing", "`decimal`"),
        (SAVED["Windows-1252"], {}, "encoding", "windows-1252"),
        (EUROPEAN, {}, "decimal_comma", "'income'"),
        (SAVED["totals"], {}, "totals_skipped", "2"),
    ],
    ids=lambda value: "",
)
def test_what_is_interpreted_is_said(data, options, code, words):
    data = data.encode() if isinstance(data, str) else data
    (note,) = read_file(data, ReadOptions(**options), Limits())[1].notes
    assert note.code == code and words in note.message


def test_a_word_far_down_a_column_of_decimals_is_kept_as_text():
    frame, _ = read_file(b"x,y\n" + b"0.25,0.5\n" * 300_000 + b"n.d.,1.5\n", ReadOptions(), Limits())
    assert (frame.row(0), frame.row(-1)) == (("0.25", 0.5), ("n.d.", 1.5))
