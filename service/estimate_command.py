"""`equipoise estimate`: options to a spec, the analysis, and its outputs."""

import csv
import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from api_schemas.dataset import ReadOptions
from api_schemas.errors import EquipoiseError, invalid_request
from api_schemas.result import Result
from api_schemas.spec import OutcomeSpec, Spec
from equipoise.data.origin import Origin
from equipoise.report.summary import text_summary
from equipoise.results.exports import analysed_data, for_spreadsheets, table_in_result
from equipoise.runtime.allowance import Allowance
from equipoise.runtime.stages import OnProgress
from equipoise.studies.analysis import analyse
from storage.readers import read_file
from storage.readers.json_text import parse_object
from storage.settings import Settings

LISTS = {
    "outcomes",
    "negative_controls",
    "covariates",
    "categorical",
    "outcome_covariates",
    "exact",
    "subgroups",
    "na_values",
}


def run_estimate(
    file: Path,
    spec_file: Path | None,
    options: dict[str, Any],
    settings: Settings,
    as_json: bool,
    report: Path | None,
    tables: dict[str, Path | None],
) -> Result:
    given = {name: _parsed(name, value) for name, value in options.items() if value is not None}
    base = parse_object(spec_file.read_bytes(), settings.max_json_depth) if spec_file else {}
    if given.keys() & {"outcome", "outcomes"}:
        base.pop("outcomes" if "outcome" in given else "outcome", None)
    try:
        fields = base | {name: given[name] for name in Spec.model_fields if name in given}
        spec = Spec.model_validate(
            _with_outcome_options(fields, given.get("negative_controls", []), given.get("winsorise"))
        )
        reading_options = ReadOptions.model_validate(
            {name: given[name] for name in ReadOptions.model_fields if name in given}
        )
    except ValidationError as error:
        raise invalid_request(error) from None
    for path in filter(None, (report, *tables.values())):
        if path.exists() and any(path.samefile(source) for source in (file, spec_file or file)):
            raise EquipoiseError("output_is_input", f"Writing {path} would overwrite the input.")

    with _progress_bar() as progress:
        data = file.read_bytes()
        frame, reading = read_file(data, reading_options, settings.limits())
        origin = Origin(hashlib.sha256(data).hexdigest(), reading.notes)
        output = analyse(frame, spec, Allowance(settings.limits(), settings.threads, progress), origin)
    result = output.result
    print(result.model_dump_json(indent=2) if as_json else text_summary(result))
    if report:
        # Imported here so that other runs do not wait for the templates to load.
        from equipoise.report.page import render_report

        report.write_text(render_report(result), encoding="utf-8")
    made: dict[str, Callable[[], pl.LazyFrame]] = {
        "rows": output.tables["rows"].lazy,
        "data": lambda: analysed_data(frame.lazy(), output.tables["rows"].lazy(), spec.id_column),
        "effects": lambda: table_in_result(result, "effects").lazy(),
    }
    for name, target in tables.items():
        if target:
            for_spreadsheets(made[name]()).sink_csv(target)
    return result


def _with_outcome_options(fields: dict[str, Any], controls: list[str], winsorise: Any) -> dict[str, Any]:
    """Negative controls follow the other outcomes."""
    if not controls and winsorise is None:
        return fields
    others = [each for each in Spec.model_validate(fields).outcome_specs() if each.column not in controls]
    outcomes = [*others, *(OutcomeSpec(column=name, negative_control=True) for name in controls)]
    if not outcomes:
        raise EquipoiseError("invalid_spec", "--winsorise needs an outcome.", "outcomes")
    cut = {} if winsorise is None else {"winsorise": winsorise}
    return fields | {"outcome": None, "outcome_value": None, "outcomes": [dict(each) | cut for each in outcomes]}


def _parsed(name: str, value: Any) -> Any:
    if name in LISTS or (name in ("trim", "winsorise") and "," in value):
        # As a line of CSV, so that a name with a comma can be quoted.
        return [item.strip() for item in next(csv.reader([value], skipinitialspace=True), [])]
    return int(value) if name == "strata" and value.isdecimal() else value


@contextmanager
def _progress_bar() -> Iterator[OnProgress]:
    if not sys.stderr.isatty():
        yield lambda stage, fraction: None
        return
    from rich import console, progress

    with progress.Progress(console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("read", total=1)
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction)
