"""Data as they come: the right answer, or a refusal that names the cause."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from api_schemas.limits import Limits
from api_schemas.spec import Spec
from equipoise import EquipoiseError, estimate
from equipoise.data.columns import level_label, read_levels
from equipoise.data.raw_column import RawColumn
from equipoise.studies.workload import check
from tests.support.data import QUESTION, mixed

SPEC = QUESTION | {"method": "logistic"}
ROW = pl.int_range(pl.len()) + 1


def with_cell(name, row, value):
    original = pl.col(name).cast(pl.String) if isinstance(value, str) else pl.col(name)
    return {name: pl.when(row == ROW).then(pl.lit(value)).otherwise(original)}


def recoded(name, codes):
    return {name: pl.col(name).replace_strict(codes)}


def effect(columns=None, **spec):
    return estimate(mixed().with_columns(**columns or {}), **SPEC | spec).effect.estimate


@pytest.mark.parametrize(
    ("columns", "spec", "code", "words"),
    [
        ({}, {"covariates": ["x1", "stie"]}, "unknown_column", "Did you mean 'site'"),
        (with_cell("x1", 17, "unknown"), {}, "not_a_number", "'x1' should hold numbers, but row 17 has 'unknown'"),
        (with_cell("x2", 5, "?"), {}, "not_a_number", "row 5 has '?'"),
        (with_cell("y", 9, "1,23"), {}, "not_a_number", "row 9 has '1,23'"),
        ({"y": pl.format("{},234", ROW)}, {}, "ambiguous_number", "'1,234' in row 1"),
        (with_cell("x1", 4, "<0.5"), {}, "not_a_number", "row 4 has '<0.5'"),
        ({"z": pl.Series(["yes", "no", "no", "NA"] * 100)}, {}, "treatment_not_binary", "If 'NA' stands for a gap"),
        ({"x1": pl.format("{}%", ROW % 7)}, {}, "not_a_number", "row 1 has '1%'"),
        ({"x1": pl.format("{} kg", ROW % 40)}, {}, "not_a_number", "row 1 has '1 kg'"),
        (with_cell("x1", 33, float("inf")), {}, "infinite_value", "'x1' has inf in row 33"),
        (with_cell("y", 2, "-Inf"), {}, "infinite_value", "row 2"),
        (recoded("z", {0: 1, 1: 2}), {}, "treated_value_needed", "'1', '2'"),
        (recoded("z", {0: "No RHC", 1: "RHC"}), {"treated_value": "yes"}, "unknown_level", "'No RHC', 'RHC'"),
        ({"y": ROW % 2 + 1}, {}, "outcome_value_needed", "'1', '2'"),
        ({"y": "x3"}, {}, "outcome_not_binary", "but the outcome needs exactly two"),
        ({"y": 3.5}, {}, "outcome_single_value", "'3.5'"),
        ({"z": 1}, {}, "treatment_single_value", "has '1'"),
        (with_cell("z", 44, 2), {}, "treatment_not_binary", "'2', is first in row 44"),
        ({"z": "x1"}, {}, "treatment_not_binary", "exactly two values"),
        ({"z": ROW < 3}, {}, "arm_too_small", "has 2 usable rows"),
        ({"x1": pl.format("id-{}", ROW)}, {}, "too_many_levels", "'x1' has 400 different values"),
        ({"x1": (ROW * 10**5).cast(pl.Date)}, {}, "out_of_range", "in row 30, a date beyond"),
        ({"x1": pl.format("{}/02/2023", ROW % 30 + 1)}, {}, "unreadable_date", "'29/02/2023' in row 28"),
        ({"x1": pl.format("21/02/{}", ROW % 60 + 30)}, {}, "unreadable_date", "'21/02/31' in row 1"),
        ({"x1": pl.format("0{}/02/2024", ROW % 9 + 1)}, {}, "ambiguous_date", "the day or the month"),
        ({"x1": pl.concat_list("x1")}, {}, "unsupported_column", "'x1'"),
        ({"x1": pl.col("x1") + 100 * pl.col("z")}, {}, "covariate_separates_arms", "'x1'"),
        ({"x3": pl.format("{}-{}", "x3", "z")}, {}, "covariate_separates_arms", "'x3'"),
        ({"x1": pl.when(pl.col("z") == 1).then("x1")}, {}, "covariate_separates_arms", "'x1'"),
        ({"x1": None}, {}, "empty_column", "'x1' has no values"),
        (with_cell("x1", 3, None), {"missing": "error"}, "missing_values", "'x1' has 1, the first in row 3; 'x4' has"),
        ({"weight": ROW.cast(pl.Date)}, {"sample_weight": "weight"}, "not_a_number", "holds dates"),
        (with_cell("weight", 8, -1), {"sample_weight": "weight"}, "out_of_range", "row 8 has -1"),
        (with_cell("given", 8, 1.5), {"method": "provided", "score_column": "given"}, "out_of_range", "row 8 has 1.5"),
        ({"cluster": "z"}, {"cluster": "cluster"}, "too_few_clusters", "one cluster"),
        ({}, {"subgroups": ["cluster"]}, "too_many_levels", "at most 30"),
        ({}, {"covariates": ["x1", "Y"]}, "invalid_spec", "both name column 'y'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "_" in value else "",
)
def test_refusals_need_no_model(columns, spec, code, words):
    with pytest.raises(EquipoiseError) as refusal:
        check(mixed().with_columns(**columns), Spec(**SPEC | spec), Limits())
    assert refusal.value.problem.code == code
    assert words in refusal.value.problem.detail


@pytest.mark.parametrize(
    ("columns", "spec"),
    [
        (recoded("z", {0: False, 1: True}), {}),
        (recoded("z", {0: 0.0, 1: 1.0}), {"treated_value": "1"}),
        (recoded("z", {0: "No", 1: " YES "}), {"treated_value": True}),
        (recoded("z", {0: "B", 1: "A"}), {"treated_value": "A"}),
        (recoded("z", {0: 2, 1: 1}), {"treated_value": 1}),
        (
            {
                "z": pl.when(pl.col("z") == 0)
                .then(pl.lit("no"))
                .otherwise(pl.Series(["Yes", "yes", "YES", "yes"] * 100))
            },
            {},
        ),
        ({"x3": pl.when(ROW % 2 == 0).then(pl.col("x3").str.to_uppercase() + " ").otherwise("x3")}, {}),
        (recoded("x3", {"low": "None", "mid": "007", "high": "b"}), {}),
        (recoded("x3", {"low": "007", "mid": "7", "high": "12"}), {}),
        (recoded("x3", {"low": "AA", "mid": "Aa", "high": "aa"}), {}),
        (recoded("x3", {"low": 1, "mid": 5, "high": 2}), {"categorical": ["x3"]}),
        ({"x1": pl.col("x1").cast(pl.String), "x4": pl.col("x4").fill_null(float("nan"))}, {}),
        (
            {
                "x3": pl.when(ROW % 2 == 0)
                .then(pl.col("x3").replace({"low": "low.", "mid": "\uff4d\uff49\uff44"}))
                .otherwise("x3")
            },
            {},
        ),
        ({"x 1": "x1"}, {"covariates": ["X_1", "x2", "x3", "x4"]}),
        ({"site": None, "given": pl.lit("junk")}, {}),
        ({}, {"treatment": "Z ", "covariates": ["X1", "x2", "x3", "x4"]}),
    ],
)
def test_other_spellings_give_the_same_effect(columns, spec):
    assert effect(columns, **spec) == pytest.approx(effect())


@pytest.mark.parametrize(
    "levels",
    [
        ("<=20", "20-50", ">50"),
        ("1", "2", "3+"),
        ("1 day", "7 days", "30 days"),
        ("0", "1", "2 or more"),
        ("1", "1,2", "2,3"),
        ("\u0192A", "\u0192a", "b"),
    ],
)
def test_bands_and_lists_of_options_are_levels(levels):
    assert effect(recoded("x3", dict(zip(("low", "mid", "high"), levels, strict=True)))) == pytest.approx(effect())


MINUTES = (pl.col("x1") * 200_000).round().cast(int)
MOMENT = pl.lit(datetime.datetime(2020, 1, 1)) + pl.duration(minutes=MINUTES)
DAY_FORMATS = ["%F", "%d/%m/%Y", "%-m/%-d/%y", "%d.%m.%Y", "%d%b%Y", "%-d %B %Y", "%b %-d, %Y", "%d-%b-%y"]
MOMENT_FORMATS = ["%FT%T%.3fZ", "%m/%d/%Y %-I:%M %p", "%d%b%Y:%T"]


@pytest.mark.parametrize(
    ("column", "number"),
    [
        (MOMENT, MINUTES),
        (MOMENT.dt.date(), MINUTES // 1440),
        (pl.duration(minutes=MINUTES), MINUTES),
        (MOMENT.dt.time(), MINUTES % 1440),
        (MOMENT.dt.to_string("%T"), MINUTES % 1440),
        (pl.format("{} days {}", MINUTES.abs() // 1440, pl.lit("01:00:00")), MINUTES.abs() // 1440),
        (MOMENT.dt.replace_time_zone("UTC").dt.convert_time_zone("America/St_Johns").dt.to_string("%F %T%:z"), MINUTES),
        *((MOMENT.dt.to_string(spelling), MINUTES // 1440) for spelling in DAY_FORMATS),
        *((MOMENT.dt.to_string(spelling), MINUTES) for spelling in MOMENT_FORMATS),
    ],
)
def test_dates_and_durations_are_numbers_with_a_note(column, number):
    spec = SPEC | {"adjustment": "weighting"}
    found, expected = (estimate(mixed().with_columns(x1=each), **spec) for each in (column, number))
    assert found.effect.estimate == pytest.approx(expected.effect.estimate, rel=1e-8)
    assert [note.code for note in found.notes] == ["date_as_number"]


@pytest.mark.parametrize(
    ("column", "plain"),
    [
        (lambda x: x.astype(">f8"), lambda x: x),
        (lambda x: x.astype(pd.SparseDtype(float)), lambda x: x),
        (lambda x: x.astype("float64[pyarrow]"), lambda x: x),
        (lambda x: x.map(decimal.Decimal), lambda x: x),
        (lambda x: x.astype(object).where(x < 1, "NA"), lambda x: x.where(x < 1)),
        (lambda x: x.map(lambda value: f"{value:.6f}".replace(".", ",")), lambda x: x.round(6)),
        (lambda x: pd.qcut(x, 3), lambda x: pd.qcut(x, 3, labels=list("abc"))),
        (lambda x: pd.qcut(x, 3).astype("interval"), lambda x: pd.qcut(x, 3, labels=list("abc"))),
        (lambda x: pd.PeriodIndex(np.where(x > 0, "2020Q1", "2021Q3"), freq="Q"), lambda x: x > 0),
    ],
)
def test_pandas_columns_of_every_kind(column, plain):
    frame = mixed().to_pandas()
    found, expected = (estimate(frame.assign(x1=each(frame.x1)), **SPEC).effect.estimate for each in (column, plain))
    assert found == pytest.approx(expected)


def test_bytes_may_name_clusters():
    as_bytes = {"cluster": pl.col("cluster").cast(pl.String).cast(pl.Binary)}
    assert estimate(mixed().with_columns(**as_bytes), **SPEC, cluster="cluster").sample.clusters == 80


def test_levels_do_not_pass_through_floats():
    arms = recoded("z", {0: 2**60, 1: 2**60 + 1})
    assert effect(arms, treated_value=2**60 + 1) == effect(arms, treated_value=str(2**60 + 1)) == effect()
    ids = (pl.col("cluster").cast(pl.Decimal(38, 0)) + 10**18).cast(pl.Decimal(38, 0))
    assert (
        estimate(mixed().with_columns(cluster=ids), **SPEC, cluster="cluster").sample.clusters
        == mixed()["cluster"].n_unique()
    )


def test_naming_the_other_arm_turns_the_sign():
    frame = mixed().with_columns(**recoded("z", {0: "B", 1: "A"}))
    one, other = (estimate(frame, **SPEC, adjustment="weighting", treated_value=value) for value in "AB")
    assert one.effect.estimate == pytest.approx(-other.effect.estimate)
    assert (other.sample.treated.label, other.sample.treated.n) == ("B", (frame["z"] == "B").sum())


@pytest.mark.parametrize(
    "name", ["weight", "score", "a b", "x:y", "年齢", "=1+1", "*", "^x.*$", "value", "rows", "count"]
)
@pytest.mark.parametrize("column", ["x1", "x3", "z"])
def test_names_are_plain_text(name, column):
    frame = mixed().select("x1", "x2", "x3", "x4", "z", "y")
    frame.columns = [name if each == column else each for each in frame.columns]
    spec = SPEC | {"treatment": frame.columns[4], "covariates": frame.columns[:4]}
    assert estimate(frame, **spec).effect.estimate == pytest.approx(effect())


def test_gaps_are_dropped_or_flagged_and_counted():
    frame = mixed().with_columns(z=pl.when(ROW > 3).then("z"), y=pl.when(ROW > 10).then("y"))
    result = estimate(frame, **SPEC)
    treated = frame["z"][3:10].sum()
    counts = [(dropped.reason, dropped.rows, dropped.treated, dropped.control) for dropped in result.sample.dropped]
    assert counts == [("missing_treatment", 3, 0, 0), ("missing_outcome", 7, treated, 7 - treated)]
    assert [(imputed.name, imputed.rows) for imputed in result.sample.imputed] == [
        ("x4", frame["x4"][10:].null_count())
    ]
    by_hand = frame[10:].with_columns(gap=pl.col("x4").is_null(), x4=pl.col("x4").fill_null(0))
    assert result.effect.estimate == pytest.approx(
        estimate(by_hand, **SPEC | {"covariates": [*SPEC["covariates"], "gap"]}).effect.estimate
    )
    dropped, complete = estimate(frame, **SPEC, missing="drop").effect, estimate(frame.drop_nulls(), **SPEC).effect
    assert dropped.model_dump(exclude={"verdict"}) == complete.model_dump(exclude={"verdict"})


@pytest.mark.parametrize(
    ("limits", "spec", "code"),
    [
        ({"max_levels": 2}, {}, "too_many_levels"),
        ({"max_cells": 2000}, {}, "too_many_terms"),
        ({}, {"covariates": ["cluster"], "categorical": ["cluster"], "terms": [["cluster"] * 3]}, "too_many_terms"),
    ],
)
def test_limits_refuse_before_anything_is_expanded(limits, spec, code):
    with pytest.raises(EquipoiseError) as refusal:
        check(mixed(), Spec(**SPEC | spec), Limits(**limits))
    assert refusal.value.problem.code == code


def test_pandas_types():
    frame = mixed().to_pandas().set_index(np.arange(400)[::-1])
    frame = frame.assign(
        x1=frame.x1.astype(object),
        x2=frame.x2.astype("boolean"),
        x3=pd.Categorical(frame.x3.map({"low": 1.0, "mid": 5.0, "high": 2.0})),
        x4=frame.x4.astype("Int64"),
        unused=[object()] * 400,
    )
    assert estimate(frame, **SPEC).effect.estimate == pytest.approx(effect())
    frame.iloc[6, 0] = "n.a."
    with pytest.raises(EquipoiseError, match=r"row 7 has 'n\.a\.'"):
        estimate(frame, **SPEC)


@given(
    st.one_of(
        st.lists(st.none() | st.sampled_from(values), min_size=1)
        for values in ([-5, 0, 3, 2**60 + 1], [-1.5, -0.0, 0.0, 2.0], [True, False], ["b", "a", "é", "^.*$"])
    )
)
def test_each_rows_level_is_its_value(cells):
    levels = read_levels(RawColumn(pl.Series("x", cells), "covariates", []), 10)
    assert [None if code < 0 else levels.labels[code] for code in levels.values] == [
        None if cell is None else level_label(cell) for cell in cells
    ]
