"""Plots, the report and the text summary."""

import json
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from bs4 import BeautifulSoup

from equipoise import estimate
from equipoise.report.plots import available_plots, plot
from equipoise.report.wording import number
from tests.support.data import QUESTION, mixed

HOSTILE = ["<script>alert(1)</script>", "$\\frac{a$ & \x01\x1b[31m", "年齢" * 40, "_hidden"]


@pytest.fixture(scope="module")
def result():
    frame = mixed().rename(dict(zip(QUESTION["covariates"], HOSTILE, strict=True)))
    frame = frame.with_columns(z=pl.col("z").replace_strict({0: "<b>", 1: "<img src=x>"}))
    return estimate(
        frame, **QUESTION | {"covariates": HOSTILE}, treated_value="<img src=x>", method="cart", subgroups=["site"]
    )


def test_every_plot_is_svg_in_which_names_are_text(result):
    assert set(available_plots(result)) == {
        "love",
        "overlap",
        "strata",
        "distribution",
        "tuning",
        "forest",
        "subgroups",
    }
    trees = {name: ElementTree.fromstring(plot(result, name)) for name in available_plots(result)}
    assert HOSTILE[0] in "".join(trees["love"].itertext())
    assert not [node for tree in trees.values() for node in tree.iter() if node.tag.endswith("script")]


def test_the_report_is_self_contained_and_in_order(result):
    page = BeautifulSoup(result._repr_html_(), "html.parser")
    assert not page.select("script, img, link, b, [src]")
    assert number(result.effect.estimate) in page.select_one(".lead").text
    headings = [heading.text.split()[0] for heading in page.select("h2")]
    assert headings == ["Rows", "Balance", "Overlap", "Strata", "Subgroups", "Sensitivity", "Methods", "To"]
    assert len(page.select("svg")) == 6
    assert "\x1b" not in str(result)


@pytest.mark.parametrize(
    "options",
    [
        {"outcome": None, "method": "auto", "subgroups": ["site"]},
        {"outcome": "x2", "covariates": ["x3"], "adjustment": "nearest_matching", "caliper": 0.2},
        {"method": "provided", "score_column": "given", "adjustment": "full_matching", "trim": "common_support"},
    ],
)
def test_the_reports_spec_reproduces_it(options):
    first = estimate(mixed(), **QUESTION | {"method": "logistic"} | options)
    spec = json.loads(BeautifulSoup(first.report(), "html.parser").select_one("pre").text)
    assert estimate(mixed(), **spec).table().equals(first.table())
    assert "Verdict" in str(first)


def test_a_love_plot_of_300_covariates_shows_the_worst():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.standard_normal((600, 300))).with_columns(z=np.arange(600) % 2, e=0.5)
    frame = frame.with_columns(column_217=pl.col("column_217") + pl.col("z"))
    svg = plot(
        estimate(frame, treatment="z", covariates=frame.columns[:300], method="provided", score_column="e"), "love"
    )
    assert svg.count(">column_") == 40 and "column_217" in svg and "40 least balanced of 300" in svg


@pytest.mark.parametrize(
    ("value", "text"), [(1794.34, "1,794"), (-0.051234, "-0.05123"), (0, "0"), (2e-9, "2.000e-09")]
)
def test_numbers_keep_four_digits(value, text):
    assert number(value) == text
