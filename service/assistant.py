"""The sandbox that does a request's heavy work: parsing, checking, exporting and drawing.

So a large or hostile file can neither stall the API process nor bring it down.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from api_schemas.comparison import ComparisonSpec
from api_schemas.dataset import ReadOptions
from api_schemas.errors import EquipoiseError, invalid_request
from api_schemas.job import RESULTS, SPECS, AnySpec, DataSource, Kind
from api_schemas.limits import Limits
from api_schemas.result import Result
from api_schemas.simulation import SimulationSpec
from api_schemas.spec import Spec
from equipoise.data.checks import check
from equipoise.data.table import Frame
from equipoise.downloads import spreadsheet_safe, table_in_result
from equipoise.report.canvas import panels, to_svg
from equipoise.report.page import render_report
from equipoise.report.plots import plot
from equipoise.simulation.plan import check_size, plan
from storage.files import dataset_key, table_key
from storage.readers import read_file
from storage.readers.profile import describe_columns
from storage.readers.records import parse_object
from worker.child import Context, serve


def parse_request(context: Context, kind: Kind, text: str | None, path: str) -> str:
    """Split a request, given as text or else in the file, into spec and data source. Records replace the file."""
    fields = parse_object(Path(path).read_bytes() if text is None else text.encode(), context.settings.max_json_depth)
    source = {name: fields.pop(name) for name in DataSource.model_fields if name in fields and kind != "simulation"}
    try:
        spec, data = SPECS[kind].model_validate(fields), DataSource.model_validate(source)
    except ValidationError as error:
        raise invalid_request(error) from None
    if data.records and text is not None:
        raise EquipoiseError("invalid_spec", "Send records in a JSON body, or as the file.", "records")
    if data.records:
        Path(path).write_text(json.dumps(data.records))
    parts = len(spec.analyses) if isinstance(spec, ComparisonSpec) else 0
    if isinstance(spec, SimulationSpec):
        check_size(spec, context.settings.limits())
        parts = len(plan(spec))
    return json.dumps(
        {
            "spec": spec.model_dump_json(),
            "parts": parts,
            "dataset_id": data.dataset_id,
            "has_records": bool(data.records),
        }
    )


def ingest(context: Context, path: str, options: dict[str, Any], dataset_id: str, kind: Kind, spec: str | None) -> str:
    """Read a file, store it, and check that the spec can be run on it."""
    frame, reading = read_file(Path(path).read_bytes(), ReadOptions(**options), context.settings.limits())
    # Writing mostly waits for the disk. The caller removes the file if the check fails.
    with ThreadPoolExecutor(1) as background:
        written = background.submit(context.files.write, dataset_key(dataset_id), frame.clone())
        if spec:
            _check(frame, SPECS[kind].model_validate_json(spec), context.settings.limits())
        columns = [column.model_dump() for column in describe_columns(frame)]
        written.result()
    profile = {"columns": columns, "notes": [note.model_dump() for note in reading.notes]}
    return json.dumps({"rows": frame.height, "profile": json.dumps(profile)})


def check_stored(context: Context, dataset_id: str, kind: Kind, spec: str) -> str:
    _check(
        context.files.scan(dataset_key(dataset_id)), SPECS[kind].model_validate_json(spec), context.settings.limits()
    )
    return ""


def _check(frame: Frame, spec: AnySpec, limits: Limits) -> None:
    """A comparison is refused only if none of its members can run."""
    errors = []
    for member in [spec] if isinstance(spec, Spec) else spec.members():
        try:
            return check(frame, member, limits)
        except EquipoiseError as error:
            errors.append(error)
    raise errors[0]


def export(context: Context, job_id: str, attempt: int, result: str, name: str, as_csv: bool, path: str) -> str:
    parsed = Result.model_validate_json(result)
    stored = name in parsed.downloads
    table = context.files.scan(table_key(job_id, attempt, name)) if stored else table_in_result(parsed, name).lazy()
    if as_csv:
        spreadsheet_safe(table).sink_csv(path)
    else:
        table.sink_parquet(path)
    return ""


def report(context: Context, kind: Kind, spec: str, result: str) -> str:
    return render_report(RESULTS[kind].model_validate_json(result), SPECS[kind].model_validate_json(spec))


def draw(context: Context, kind: Kind, result: str, name: str, covariate: str | None) -> str:
    return plot(RESULTS[kind].model_validate_json(result), name, covariate)


def warm_up() -> None:
    frame, _ = read_file(b"z,x\n" + b"0,0.5\n1,1.5\n0,2.5\n1,0.25\n" * 3, ReadOptions(), Limits())
    describe_columns(frame)
    frame.write_parquet(BytesIO())
    check(frame, Spec(treatment="z", covariates=["x"]), Limits())
    to_svg(lambda: panels()[0])


if __name__ == "__main__":
    serve([parse_request, ingest, check_stored, export, report, draw], warm_up)
