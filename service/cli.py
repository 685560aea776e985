"""The command line. Commands import what they need themselves, so that --help answers at once."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

if TYPE_CHECKING:
    from storage.settings import Settings

app = typer.Typer(
    help="Causal effect estimation with propensity scores.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

BAD_INPUT, UNTRUSTED = 2, 3


class Level(StrEnum):
    CAUTION = "caution"
    UNRELIABLE = "unreliable"


def option(description: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=description, metavar=metavar, show_default=False)


@app.command()
def serve(host: str = "127.0.0.1", port: int = 8000) -> None:
    """Serve the API and the web page. With no broker set, run the jobs too."""
    from service.app import serve as serve_app
    from service.guard import is_loopback

    settings = _settings()
    if not settings.api_keys and not is_loopback(host):
        _fail(
            f"With no API keys, anyone who can reach {host} could read all data. "
            f"Set EQUIPOISE_API_KEYS=owner:key, or leave --host out."
        )
    _prepare(settings)
    serve_app(settings, host, port)


@app.command()
def worker() -> None:
    """Run a Celery worker."""
    from worker.broker_address import BrokerAddress
    from worker.celery_worker import work

    settings = _settings()
    if not settings.broker_url:
        _fail(
            "A worker needs EQUIPOISE_BROKER_URL, such as redis://localhost:6379. Without one, "
            "`equipoise serve` runs jobs itself."
        )
    _prepare(settings)
    work(settings, BrokerAddress.parse(settings.broker_url))


@app.command()
def adopt_files() -> None:
    """Bind the file store to this database, when a start was refused and the two do belong together.

    Nothing that the store holds now is ever removed as an orphan. Another database that used it can no longer start.
    """
    from storage.startup import prepare_storage

    with _setting_up():
        prepare_storage(_settings(), adopt_files=True)
    print("The file store now belongs to this database.")


@app.command()
def estimate(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="CSV, Parquet, Arrow, JSON, Excel, Stata, SPSS or SAS.")
    ],
    treatment: Annotated[str | None, option("The treatment's column.")] = None,
    outcome: Annotated[
        str | None, option("The outcome's column. Without it: the design and its balance alone.")
    ] = None,
    outcomes: Annotated[str | None, option("Several, on one design.", metavar="A,B")] = None,
    negative_controls: Annotated[
        str | None, option("Outcomes that the treatment cannot have changed.", metavar="A,B")
    ] = None,
    winsorise: Annotated[
        str | None, option("Cut every outcome at this quantile, such as 0.99, or at two, such as 0.01,0.99.")
    ] = None,
    id_column: Annotated[str | None, option("The column that identifies rows.")] = None,
    covariates: Annotated[str | None, option("Columns to adjust for.", metavar="A,B")] = None,
    treated_value: Annotated[str | None, option("The level that counts as treated, unless 1, true or yes.")] = None,
    outcome_value: Annotated[str | None, option("The level that counts as the event, unless 1, true or yes.")] = None,
    categorical: Annotated[str | None, option("Numeric columns that are categories.", metavar="A,B")] = None,
    method: Annotated[
        str | None,
        option("auto (default), logistic, probit, cart, bagged_cart, random_forest, gbm, neural_net, svm, provided."),
    ] = None,
    score_column: Annotated[str | None, option("The scores, for method provided.")] = None,
    tuning: Annotated[str | None, option("balance, prediction or none.")] = None,
    adjustment: Annotated[
        str | None, option("stratification (default), full_matching, nearest_matching, weighting, entropy_balancing.")
    ] = None,
    strata: Annotated[str | None, option("A number, or auto.")] = None,
    estimand: Annotated[str | None, option("ate (default), att, atc or ato.")] = None,
    outcome_model: Annotated[str | None, option("none, linear or auto.")] = None,
    outcome_covariates: Annotated[str | None, option("The outcome model's columns.", metavar="A,B")] = None,
    missing: Annotated[
        str | None, option("Gaps in covariates: auto (default), impute, indicator, drop or error.")
    ] = None,
    imputations: Annotated[int | None, option("How many, for impute.")] = None,
    missing_outcome: Annotated[
        str | None, option("Gaps in an outcome: weight (default for auto or several) or drop.")
    ] = None,
    trim: Annotated[str | None, option("common_support, crump, or bounds such as 0.1,0.9.")] = None,
    ratio: Annotated[int | None, option("Matches per row.")] = None,
    replace: Annotated[
        bool | None, option("Whether a row may be matched more than once.", "--replace/--no-replace")
    ] = None,
    caliper: Annotated[float | None, option("The widest match, in SDs of the score's logit.")] = None,
    exact: Annotated[str | None, option("Columns to match or stratify on exactly.", metavar="A,B")] = None,
    subgroups: Annotated[
        str | None, option("Columns within whose levels to repeat the analysis.", metavar="A,B")
    ] = None,
    cluster: Annotated[str | None, option("The column of clusters.")] = None,
    sample_weight: Annotated[str | None, option("The column of survey weights.")] = None,
    bootstrap: Annotated[int | None, option("Draws for a bootstrap standard error.")] = None,
    alpha: Annotated[float | None, option("Default 0.05.")] = None,
    seed: Annotated[int | None, option("Default 0.")] = None,
    spec: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A JSON spec, which the options above override.")
    ] = None,
    separator: Annotated[str | None, option("Of a text file, where it is ambiguous.")] = None,
    decimal: Annotated[str | None, option("The decimal mark, where it is ambiguous.")] = None,
    encoding: Annotated[str | None, option("Of a text file, unless UTF-8, UTF-16 or Windows-1252.")] = None,
    na_values: Annotated[str | None, option("What stands for a missing value.", metavar="A,B")] = None,
    sheet: Annotated[str | None, option("Of a workbook.")] = None,
    value_labels: Annotated[
        bool | None, option("Whether Stata and SPSS labels replace their codes.", "--value-labels/--no-value-labels")
    ] = None,
    as_json: Annotated[bool, option("Print the whole result as JSON.", "--json")] = False,
    report: Annotated[Path | None, option("Write the HTML report here.", metavar="OUT.html")] = None,
    rows: Annotated[Path | None, option("Write each row's score, set and weight here.", metavar="OUT.csv")] = None,
    data: Annotated[Path | None, option("Write the analysed rows with their columns here.", metavar="OUT.csv")] = None,
    effects: Annotated[Path | None, option("Write a line for each effect here.", metavar="OUT.csv")] = None,
    fail_on: Annotated[Level | None, option("Exit with 3 if the verdict is this or worse.")] = None,
) -> None:
    """Run one analysis, with no server.

    Exits with 0 on success, 2 where the file or the spec cannot be analysed, and 3 as --fail-on asks.
    """
    # Loading the libraries makes many objects and no garbage, so collecting would only slow the start and the exit.
    gc.disable()
    from api_schemas.errors import EquipoiseError
    from service.estimate_command import run_estimate

    gc.freeze()
    gc.enable()
    try:
        result = run_estimate(
            file, spec, context.params, _settings(), as_json, report, {"rows": rows, "data": data, "effects": effects}
        )
    except EquipoiseError as error:
        if as_json:
            print(error.problem.model_dump_json(indent=2))
        _fail(error.problem.detail)
    except OSError as error:
        _fail(str(error))
    if fail_on and result.verdict.level in (fail_on, "unreliable"):
        raise typer.Exit(UNTRUSTED)


def _settings() -> "Settings":
    from pydantic import ValidationError

    from storage.settings import Settings

    try:
        return Settings()
    except ValidationError as error:
        _fail("; ".join(f"EQUIPOISE_{str(found['loc'][0]).upper()}: {found['msg']}" for found in error.errors()))


@contextmanager
def _setting_up() -> Iterator[None]:
    from storage.settings import SetupError

    try:
        yield
    except SetupError as error:
        _fail(str(error))


def _prepare(settings: "Settings") -> None:
    from storage.startup import prepare_storage
    from worker.broker_address import BrokerAddress

    with _setting_up():
        if settings.broker_url:
            BrokerAddress.parse(settings.broker_url).require_usable()
        prepare_storage(settings)


def _fail(message: str) -> NoReturn:
    # A message may quote a cell, which must not drive the terminal.
    print("Error:", "".join(char if char.isprintable() else " " for char in message), file=sys.stderr)
    raise typer.Exit(BAD_INPUT)
