"""The sandbox that does a request's heavy work: parsing, checking, exporting and drawing.

So a large or hostile file can neither stall the API process nor bring it down.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from api_schemas.dataset import ReadOptions
from api_schemas.errors import EquipoiseError, invalid_request
from api_schemas.job import RESULTS, SPECS, DataSource, Kind
from api_schemas.limits import Limits
from api_schemas.result import Result
from api_schemas.simulation import SimulationSpec
from api_schemas.spec import Spec
from equipoise.data.column_names import Frame
from equipoise.report.canvas import panels, to_svg
from equipoise.report.page import render_report
from equipoise.report.plots import plot
from equipoise.results.exports import analysed_data, for_spreadsheets, table_in_result
from equipoise.studies.simulation.parts import check_size, split_into_parts
from equipoise.studies.workload import bootstrap_parts, check, check_fits
from storage.files import dataset_key, table_key
from storage.readers import read_file
from storage.readers.archives import unpacked
from storage.readers.json_text import parse_object
from storage.readers.profile import describe_columns
from worker.child import Context, serve

# How many times a spec's limit a comparison's members may take.
MEMBERS_IN_FULL = 4
# Stored digests of requests must go on matching, so fields that are newer than format 1 count only if they are sent.
LATER_FIELDS = {"outcomes", "id_column", "missing_outcome", "imputations"}
# For the same reason, a field that is not sent counts with the default that it had then.
FIRST_DEFAULTS = {"missing": "indicator"}


def parse_request(context: Context, kind: Kind, text: str | None, path: str) -> str:
    """Split a request, given as text or else in the file, into its spec and its source of data."""
    limits = context.settings.limits()
    fields = _request_fields(path, limits) if text is None else parse_object(text.encode(), limits.max_json_depth)
    source = {name: fields.pop(name) for name in DataSource.model_fields if name in fields and kind != "simulation"}
    _check_spec_size(fields, limits)
    try:
        spec, data = SPECS[kind].model_validate(fields), DataSource.model_validate(source)
    except ValidationError as error:
        raise invalid_request(error) from None
    if data.records and text is not None:
        raise EquipoiseError("invalid_spec", "Send records in a JSON body, or as the file.", "records")
    parts = 0
    if isinstance(spec, SimulationSpec):
        check_size(spec, limits)
        parts = len(split_into_parts(spec))
    unsent = {name: value for name, value in FIRST_DEFAULTS.items() if name in type(spec).model_fields.keys() - fields}
    return json.dumps(
        {
            "spec": spec.model_dump_json(),
            "identity": spec.model_copy(update=unsent).model_dump_json(exclude=LATER_FIELDS - fields.keys()),
            "parts": parts,
            "dataset_id": data.dataset_id,
            "has_records": bool(data.records),
        }
    )


def _request_fields(path: str, limits: Limits) -> dict[str, Any]:
    return parse_object(unpacked(Path(path).read_bytes(), limits), limits.max_json_depth)


def _check_spec_size(fields: dict[str, Any], limits: Limits) -> None:
    """Before it is validated, which writes each of a comparison's members out in full."""

    def size(value: object) -> int:
        return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))

    whole, analyses, limit = size(fields), fields.get("analyses"), limits.max_spec_bytes
    in_full = len(analyses) * (whole - size(analyses)) if isinstance(analyses, list) else 0
    if whole > limit or in_full > MEMBERS_IN_FULL * limit:
        detail = (
            f"A spec may have {limit:,} bytes, and the shared fields of a comparison, once for each member, "
            f"{MEMBERS_IN_FULL * limit:,}. Name fewer columns, or give them shorter names."
        )
        raise EquipoiseError("too_large", detail, "spec", status=413)


def ingest(
    context: Context,
    path: str,
    is_request: bool,
    options: dict[str, Any],
    dataset_id: str,
    kind: Kind,
    spec: str | None,
) -> str:
    """Read a file or a request's records, store the table, and check that the spec can be run on it."""
    limits = context.settings.limits()
    data = json.dumps(_request_fields(path, limits)["records"]).encode() if is_request else Path(path).read_bytes()
    frame, reading = read_file(data, ReadOptions(**options), limits)
    # Writing mostly waits for the disk. The caller removes the file if the check fails.
    with ThreadPoolExecutor(1) as background:
        written = background.submit(context.files.write, dataset_key(dataset_id), frame.clone())
        parts = _admit(frame, kind, spec, limits) if spec else 0
        columns = [column.model_dump() for column in describe_columns(frame)]
        written.result()
    profile = {"columns": columns, "notes": [note.model_dump() for note in reading.notes]}
    return json.dumps({"rows": frame.height, "profile": json.dumps(profile), "parts": parts})


def check_stored(context: Context, dataset_id: str, kind: Kind, spec: str) -> str:
    return json.dumps(_admit(context.files.scan(dataset_key(dataset_id)), kind, spec, context.settings.limits()))


def _admit(frame: Frame, kind: Kind, spec_json: str, limits: Limits) -> int:
    """The number of the job's parts. A comparison is refused only if none of its members can run."""
    spec = SPECS[kind].model_validate_json(spec_json)
    members, errors = [spec] if isinstance(spec, Spec) else spec.members(), []
    for member in members:
        try:
            rows = check(frame, member, limits)
            break
        except EquipoiseError as error:
            errors.append(error)
    else:
        raise errors[0]
    check_fits(frame, members, limits)
    return bootstrap_parts(frame, rows, spec) if isinstance(spec, Spec) else len(members)


def export(
    context: Context, job_id: str, attempt: int, dataset_id: str, result: str, name: str, as_csv: bool, path: str
) -> str:
    parsed = Result.model_validate_json(result)
    if name == "data":
        data, rows = (context.files.scan(key) for key in (dataset_key(dataset_id), table_key(job_id, attempt, "rows")))
        table = analysed_data(data, rows, parsed.provenance.spec.id_column)
    else:
        stored = name in parsed.downloads
        table = context.files.scan(table_key(job_id, attempt, name)) if stored else table_in_result(parsed, name).lazy()
    if as_csv:
        # The balance table's tests become columns of their own.
        for_spreadsheets(table.unnest("test_before") if name == "balance" else table).sink_csv(path)
    else:
        table.sink_parquet(path)
    return ""


def report(context: Context, kind: Kind, spec: str, result: str) -> str:
    return render_report(RESULTS[kind].model_validate_json(result), SPECS[kind].model_validate_json(spec))


def draw_plot(context: Context, kind: Kind, result: str, name: str, covariate: str | None) -> str:
    return plot(RESULTS[kind].model_validate_json(result), name, covariate)


def warm_up() -> None:
    frame, _ = read_file(b"z,x\n" + b"0,0.5\n1,1.5\n0,2.5\n1,0.25\n" * 3, ReadOptions(), Limits())
    describe_columns(frame)
    frame.write_parquet(BytesIO())
    check(frame, Spec(treatment="z", covariates=["x"]), Limits())
    to_svg(lambda: panels()[0])


if __name__ == "__main__":
    serve([parse_request, ingest, check_stored, export, report, draw_plot], warm_up)
