"""The web page, in headless Chromium."""

import json
import os
import subprocess

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from equipoise import estimate
from equipoise.report.wording import number
from tests.support.data import mixed
from tests.support.servers import Site, program

SCRIPT = "<script>document.title='run'</script>"
FRAME = mixed().select(pl.col("z").replace_strict({0: "usual", 1: "it's new"}), "y", pl.col("x1").alias(SCRIPT), "x3")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def served():
    chromium = program("chromium")
    with Site() as site, sync_playwright() as playwright:
        api = site.api("secret", api_keys="ann:secret", workers=1).ready()
        expect.set_options(timeout=60_000)
        yield api, playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(served):
    api, browser = served
    page, faults = (
        browser.new_context(base_url=api.url, permissions=["clipboard-read", "clipboard-write"]).new_page(),
        [],
    )
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request", lambda request: request.url.startswith((api.url, "data:", "blob:")) or faults.append(request.url)
    )
    yield page
    page.context.close()
    assert not faults


def test_from_a_file_to_a_report_by_keyboard(page, tmp_path):
    file = tmp_path / "my study; 1.csv"
    FRAME.write_csv(file)
    page.goto("/")
    page.get_by_label("API key").fill("wrong")
    page.locator("#file").set_input_files(file)
    expect(page.locator("#key-field .error")).to_contain_text("valid API key")
    page.get_by_label("API key").fill("secret")
    page.keyboard.press("Tab")
    expect(page.locator("#about")).to_contain_text("400 rows, 4 columns")
    expect(page.locator("#columns")).to_contain_text(SCRIPT)

    # The treatment, past which level counts, the outcome, and every other column as a covariate.
    for key in ("Tab", "Tab", "z", "Tab", "Tab", "y", "Tab", "Space"):
        page.keyboard.press(key)
    page.get_by_role("button", name="Run").press("Enter")
    expect(page.locator("#treated_value + .error")).to_contain_text("counts as treated")
    page.keyboard.press("i")
    page.get_by_role("button", name="Run").press("Enter")

    expected = estimate(FRAME, treatment="z", treated_value="it's new", outcome="y", covariates=[SCRIPT, "x3"])
    report = page.frame_locator("#report")
    expect(report.locator(".lead")).to_contain_text(number(expected.effect.estimate))
    expect(report.locator("svg").first).to_contain_text("<script>")
    assert page.title() == "Equipoise"

    with page.expect_download() as download:
        page.get_by_role("button", name="Download the rows").click()
    assert download.value.path().read_text() == expected.table().write_csv()
    page.get_by_role("button", name="Copy as curl").click()
    command = page.evaluate("navigator.clipboard.readText()")
    answer = subprocess.check_output(["sh", "-c", command], cwd=tmp_path, env=os.environ | {"EQUIPOISE_KEY": "secret"})
    assert json.loads(answer)["result"]["effect"]["estimate"] == expected.effect.estimate


def test_a_dropped_file_that_is_ambiguous_asks_beside_the_option(page):
    page.goto("/")
    page.get_by_label("API key").fill("secret")
    transfer = page.evaluate_handle(
        "text => { const t = new DataTransfer(); t.items.add(new File([text], 'a.csv')); return t }",
        "z;x\n1;1.234\n0;2.500\n",
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": transfer})
    expect(page.locator("#decimal + .error")).to_contain_text("decimals or thousands")
    page.get_by_label("Decimal mark").select_option(",")
    expect(page.locator("#columns")).to_contain_text("1234, 2500")


def test_the_api_reference_needs_no_other_host(page):
    page.goto("/docs")
    expect(page.get_by_text("/v1/simulations").first).to_be_visible()
