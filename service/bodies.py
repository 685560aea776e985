"""Request bodies for the OpenAPI document. Routes stream their bodies, so FastAPI cannot infer these."""

import json
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from api_schemas.dataset import ReadOptions
from api_schemas.errors import Problem
from api_schemas.job import AnalysisRequest, ComparisonRequest
from api_schemas.simulation import SimulationSpec

REFERENCE = "#/components/schemas/{model}"
FILE = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}
RECORDS = [
    {"coached": int(number % 3 == 0 or number > 24), "age": 20 + number, "score": 50 + number % 7 + number // 2}
    for number in range(30)
]
QUESTION = {"treatment": "coached", "outcome": "score", "covariates": ["age"]}
EXAMPLES: dict[type[BaseModel], dict[str, Any]] = {
    AnalysisRequest: QUESTION | {"method": "logistic", "strata": 3, "records": RECORDS},
    ComparisonRequest: QUESTION
    | {"analyses": [{"method": "logistic"}, {"method": "probit", "adjustment": "weighting"}], "records": RECORDS},
    SimulationSpec: {
        "design": {"name": "keller", "scenario": "BB"},
        "n": 500,
        "replications": 10,
        "analyses": [{"method": "logistic"}],
    },
}


def _form(**required: dict[str, Any]) -> dict[str, Any]:
    options = list(ReadOptions.model_fields)
    description = f"May also have the fields {', '.join(options)}, as in the query."
    return {
        "schema": {"type": "object", "description": description, "properties": required, "required": list(required)}
    }


def dataset_body() -> dict[str, Any]:
    csv = "\n".join([",".join(RECORDS[0]), *(",".join(map(str, record.values())) for record in RECORDS)])
    content = {
        "multipart/form-data": _form(file=FILE),
        "text/csv": {"schema": {"type": "string"}, "example": csv},
        "application/octet-stream": {"schema": FILE},
    }
    return {"requestBody": {"required": True, "content": content}}


def job_body(model: type[BaseModel]) -> dict[str, Any]:
    example = EXAMPLES[model]
    content = {"application/json": {"schema": {"$ref": REFERENCE.format(model=model.__name__)}, "example": example}}
    if "records" in example:
        spec = json.dumps({name: value for name, value in example.items() if name != "records"})
        content["multipart/form-data"] = _form(
            file=FILE, spec={"type": "string", "description": "The spec, as JSON.", "examples": [spec]}
        )
    return {"requestBody": {"required": True, "content": content}}


def schemas() -> dict[str, Any]:
    models = [(model, "validation") for model in (*EXAMPLES, Problem)]
    return dict(models_json_schema(models, ref_template=REFERENCE)[1]["$defs"])  # type: ignore[arg-type]
