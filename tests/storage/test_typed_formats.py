"""A value that a format has typed is kept as it is."""

import json
import uuid
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from api_schemas.dataset import ReadOptions
from api_schemas.errors import EquipoiseError
from api_schemas.limits import Limits
from storage.readers import read_file
from storage.readers.profile import describe_columns
from tests.support.files import statistical, workbook, written


def read(data, **options):
    """Column x, once it has been described and stored."""
    frame = read_file(data, ReadOptions(**options), Limits())[0]
    describe_columns(frame)
    return pl.read_parquet(written(frame.write_parquet))["x"]


def refusal(data, **options):
    with pytest.raises(EquipoiseError) as raised:
        read(data, **options)
    return raised.value.problem


def parquet(values, kind=None, **options):
    return written(lambda file: pq.write_table(pa.table({"x": pa.array(values, kind)}), file, **options))


def from_pandas(values):
    return written(pd.DataFrame({"x": values}).to_parquet)


def records(values):
    return json.dumps([{"x": value} for value in values]).encode()


def sheet(values, change=None):
    return workbook(change, data=[["z", "x"], *([1, value] for value in values)])


def stata(values):
    return written(pd.DataFrame({"x": values}).to_stata)


@pytest.mark.parametrize("write", [parquet, records, sheet, stata])
def test_text_stays_text(write):
    for values in (["NA", "EMEA", None, "."], ["1", "2", "10"], ["1.10", "1.1"], ["TRUE", "false"], ["1,2", "3"]):
        assert read(write(values)).to_list() == values
    assert read(write(["NA", "EMEA", "APAC"]), na_values=["EMEA"]).to_list() == ["NA", None, "APAC"]


@pytest.mark.parametrize("write", [records, sheet])
@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_numbers_beside_text_are_not_read_again(write, decimal):
    for values in ([1.234, 12.5], [1.234, 2.345], [1.25, 1e-9], [1.2, 3]):
        assert read(write([*values, "NA"]), decimal=decimal).to_list() == [*values, None]
    assert read(write([1.234, "2,5"]), decimal=",").to_list() == [1.234, 2.5]


ID = uuid.UUID(int=7)


@pytest.mark.parametrize(
    ("data", "dtype", "values"),
    [
        (from_pandas(pd.Categorical([3, 1, None])), pl.Categorical, ["3", "1", None]),
        (parquet(pa.array([3, 1]).dictionary_encode()), pl.Categorical, ["3", "1"]),
        (from_pandas(pd.period_range("2020-01", periods=2, freq="M")), pl.String, ["2020-01", "2020-02"]),
        (from_pandas(pd.interval_range(0, 2)), pl.String, ["(0, 1]", "(1, 2]"]),
        (from_pandas(pd.to_datetime(["2020-01-01T05:30+05:30"])), pl.Datetime, [datetime(2020, 1, 1)]),
        (parquet([10**18, 10**18 + 1], pa.decimal128(38, 0)), pl.Int64, [10**18, 10**18 + 1]),
        (parquet([10**30, 10**30 + 1], pa.decimal128(38, 0)), pl.String, [str(10**30), str(10**30 + 1)]),
        (parquet([0, Decimal("1e-9"), 100], pa.decimal256(76, 38)), pl.Float64, [0, 1e-9, 100]),
        (parquet([[1], None], pa.list_(pa.decimal256(76, 0))), pl.Binary, [b'["1"]', None]),
        (parquet([ID, None]), pl.String, [str(ID), None]),
        (parquet([2**64 - 1, None], pa.uint64()), pl.UInt64, [2**64 - 1, None]),
        (parquet([None, None]), pl.Null, [None, None]),
        (records([2**63 + 1, 2**63 + 2]), pl.String, [str(2**63 + 1), str(2**63 + 2)]),
        (records(["NA", float("nan")]), pl.String, ["NA", None]),
        (
            sheet([date(2020, 1, 1), datetime(2020, 1, 2, 3)]),
            pl.Datetime,
            [datetime(2020, 1, 1), datetime(2020, 1, 2, 3)],
        ),
    ],
    ids=lambda value: "",
)
def test_types(data, dtype, values):
    column = read(data)
    assert (column.dtype, column.to_list()) == (dtype, values)


@pytest.mark.parametrize("write", [from_pandas, stata, lambda values: from_pandas(values.astype(float))])
def test_a_missing_code_matches_in_single_precision(write):
    assert read(write(np.float32([-99.9, 1.5])), na_values=["-99.9"]).to_list() == [None, 1.5]


def test_a_missing_code_matches_no_neighbouring_id_and_may_be_a_date():
    assert read(parquet([2**60, 2**60 + 1]), na_values=[str(2**60)]).to_list() == [None, 2**60 + 1]
    assert read(parquet([date(9999, 12, 31)]), na_values=["9999-12-31"]).to_list() == [None]


def test_a_date_beyond_the_calendar_crashes_nothing():
    data = statistical("xport", pd.DataFrame({"x": [99999999.0, 0]}), variable_format={"x": "DATE9."})
    assert read(data)[1] == date(1960, 1, 1)


def test_parquets_checksums_are_checked():
    data = parquet(np.arange(999.0), write_page_checksum=True, compression=None, use_dictionary=False)
    assert refusal(data[:500] + b"?" + data[501:]).code == "unreadable_file"


def test_hidden_sheets_and_merged_cells():
    def change(book):
        book["data"].merge_cells("B2:B4")
        book.copy_worksheet(book["data"]).sheet_state = "hidden"

    data = sheet(["north", None, None, None, "south"], change)
    assert read(data).to_list() == ["north", "north", "north", None, "south"]
    assert [note.code for note in read_file(data, ReadOptions(), Limits())[1].notes] == ["merged_cells"]


@pytest.mark.parametrize("version", [5, 8])
def test_sas_transport_files_with_two_members_or_cut_off(version):
    frame = pd.DataFrame({"x": np.arange(60.0), "y": 1.0, "z": None}).astype(float)
    data = statistical("xport", frame, file_format_version=version)
    assert read(data).to_list() == read(data + data[240:]).to_list() == list(range(60))
    for cut in (8, 80, *[960] * (version == 8)):
        assert "cut off" in refusal(data[:-cut]).detail


def test_any_of_pythons_names_for_an_encoding():
    assert read(stata(["Zürich"]), encoding="latin-1").to_list() == ["Zürich"]
    assert refusal(stata(["Zürich"]), encoding="utf-8").code == "wrong_encoding"


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_value_labels_and_missing_codes(kind):
    def labelled(values, labels, **options):
        return statistical(kind, pd.DataFrame({"x": values}), variable_value_labels={"x": labels}, **options)

    code = {"missing_ranges": {"x": [-1]}} if kind == "sav" else {"missing_user_values": {"x": ["a"]}}
    ages = labelled([30, 99, -1 if kind == "sav" else "a"], {99: "refused"}, **code)
    assert read(ages).to_list() == ["30", "refused", None]
    assert read(ages, na_values=["refused"]).to_list() == read(ages, na_values=["99"]).to_list() == [30, None, None]
    assert read(ages, value_labels=False).to_list() == [30, 99, None]

    ends, scale = {1: "Strongly disagree", 7: "Strongly agree"}, [1, 2, 3, 4, 5, 6, 7]
    assert read(labelled(scale, ends)).to_list() == read(labelled(scale, ends | {4: "Neutral"})).to_list() == scale
    for code, label in ((8, "Don't know"), (99, "weiss nicht"), (-1, "k.A.")):
        assert read(labelled([*scale, code], ends | {code: label})).to_list() == [*map(str, scale), label]
    assert read(labelled(scale, {7: "7 or more"})).to_list() == scale
    assert read(labelled(scale, {7: "k.A."}))[-1] == "k.A."
    assert read(labelled([1, 2, 3], {1: "red", 2: "blue"})).to_list() == ["red", "blue", "3"]
    alike = read(labelled([1, 2, 3], {1: "drug", 2: "other", 3: "other"}))
    assert (alike.dtype, alike.to_list()) == (pl.Categorical, ["drug", "other (2)", "other (3)"])
