"""The report: one HTML file that needs nothing else."""

import json
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from api_schemas.comparison import ComparisonResult, ComparisonSpec
from api_schemas.job import AnyResult
from api_schemas.result import Result
from api_schemas.simulation import SimulationSpec
from api_schemas.spec import Spec
from equipoise.report import wording


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("equipoise.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {
        "number": wording.number,
        "fixed": wording.fixed,
        "p": wording.p_value,
        "interval": wording.interval,
        "count": "{:,}".format,
    }
    templates.globals["wording"] = wording
    return templates


def render_report(result: AnyResult, spec: Spec | ComparisonSpec | SimulationSpec | None = None) -> str:
    """An analysis carries its own spec; the other kinds need theirs."""
    # Imported here so that an estimate with no report does not wait for matplotlib.
    from equipoise.report.canvas import to_svg
    from equipoise.report.plots import available_plots

    if isinstance(result, Result):
        name, spec = "analysis", result.provenance.spec
    else:
        name = "comparison" if isinstance(result, ComparisonResult) else "simulation"
    assert spec
    # matplotlib escapes the text that it writes.
    drawn = cache(to_svg)
    plots = {title: Markup(drawn(draw)) for title, draw in available_plots(result).items()}
    fields = spec.model_dump(mode="json", exclude_none=True).items()
    lines = ",\n".join(
        f"  {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}"
        for key, value in fields
        if value not in ([], {})
    )
    return (
        _templates()
        .get_template(f"{name}.html")
        .render(result=result, spec=spec, plots=plots, spec_json=f"{{\n{lines}\n}}")
    )
