"""`equipoise estimate`: options to a spec, the analysis, and its outputs."""

import csv
import hashlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from api_schemas.dataset import ReadOptions
from api_schemas.errors import EquipoiseError, invalid_request
from api_schemas.result import Result
from api_schemas.spec import Spec
from equipoise.analysis import analyse
from equipoise.data.origin import Origin
from equipoise.report.summary import text_summary
from equipoise.run import Progress, Run
from storage.readers import read_file
from storage.readers.json_text import parse_object
from storage.settings import Settings

LISTS = {"covariates", "categorical", "outcome_covariates", "exact", "subgroups", "na_values"}


def run_estimate(
    file: Path,
    spec_file: Path | None,
    options: dict[str, Any],
    settings: Settings,
    as_json: bool,
    report: Path | None,
    rows: Path | None,
) -> Result:
    given = {name: _parsed(name, value) for name, value in options.items() if value is not None}
    base = parse_object(spec_file.read_bytes(), settings.max_json_depth) if spec_file else {}
    try:
        spec = Spec.model_validate(base | {name: given[name] for name in Spec.model_fields if name in given})
        reading_options = ReadOptions.model_validate(
            {name: given[name] for name in ReadOptions.model_fields if name in given}
        )
    except ValidationError as error:
        raise invalid_request(error) from None
    for output in filter(None, (report, rows)):
        if output.exists() and any(output.samefile(source) for source in (file, spec_file or file)):
            raise EquipoiseError("output_is_input", f"Writing {output} would overwrite the input.")

    with _progress_bar() as progress:
        data = file.read_bytes()
        frame, reading = read_file(data, reading_options, settings.limits())
        origin = Origin(hashlib.sha256(data).hexdigest(), reading.notes)
        analysis = analyse(frame, spec, Run(settings.limits(), settings.threads, progress), origin)
    result = analysis.result
    print(result.model_dump_json(indent=2) if as_json else text_summary(result))
    if report:
        # Imported here so that other runs do not wait for the templates to load.
        from equipoise.report.page import render_report

        report.write_text(render_report(result), encoding="utf-8")
    if rows:
        analysis.tables["rows"].write_csv(rows)
    return result


def _parsed(name: str, value: Any) -> Any:
    if name in LISTS or (name == "trim" and "," in value):
        # As a line of CSV, so that a name with a comma can be quoted.
        return [item.strip() for item in next(csv.reader([value], skipinitialspace=True), [])]
    return int(value) if name == "strata" and value.isdecimal() else value


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield lambda stage, fraction: None
        return
    from rich import console, progress

    with progress.Progress(console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("read", total=1)
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction)
