"""The Python interface: a pandas or polars data frame in, a result out."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, Never, Protocol

import polars as pl
from pydantic import PrivateAttr, ValidationError

from api_schemas.errors import EquipoiseError, invalid_request
from api_schemas.methods import OWN_CLASSIFIER
from api_schemas.result import Result
from api_schemas.spec import Estimand, Level, Missing, Spec, Tuning
from equipoise.data.frames import as_polars, digest, snapshot
from equipoise.data.origin import Origin
from equipoise.outcomes.follow_up import companions
from equipoise.report.page import render_report
from equipoise.report.summary import text_summary
from equipoise.results.exports import analysed_data, table_in_result
from equipoise.runtime.allowance import Allowance
from equipoise.studies.analysis import analyse


class Classifier(Protocol):
    """Any of scikit-learn's, or a pipeline that ends in one."""

    def fit(self, X: Any, y: Any) -> Any: ...

    def get_params(self) -> dict[str, Any]: ...


class _ClassifierSpec(Spec):
    method: Literal["classifier"] = "classifier"


class Estimate(Result):
    """A result that prints as a summary and displays as the report."""

    _tables: dict[str, pl.DataFrame] = PrivateAttr(default_factory=dict)
    _frame: Any = PrivateAttr(default=None)

    def table(self, name: str = "rows") -> pl.DataFrame:
        """Any table that the service has a download for.

        `rows` has each input row's score, set and weight, `data` the analysed rows with those beside their own
        columns, and `effects` a line for each effect.
        """
        if name == "data":
            rows, id_column = self._tables["rows"].lazy(), self.provenance.spec.id_column
            return analysed_data(as_polars(self._frame).lazy(), rows, id_column).collect()
        return self._tables[name] if name in self._tables else table_in_result(self, name)

    def report(self) -> str:
        """One self-contained HTML page."""
        return render_report(self)

    def _repr_html_(self) -> str:
        return self.report()

    def __str__(self) -> str:
        return text_summary(self)

    __repr__ = __str__


def estimate(
    frame: Any,
    *,
    treatment: str | None = None,
    covariates: Sequence[str] | None = None,
    outcome: str | None = None,
    outcomes: Sequence[str | Mapping[str, Any]] | None = None,
    treated_value: Level | None = None,
    outcome_value: Level | None = None,
    id_column: str | None = None,
    categorical: Sequence[str] | None = None,
    terms: Sequence[Sequence[str]] | None = None,
    method: str | Classifier = "auto",
    score_column: str | None = None,
    hyperparameters: Mapping[str, Any] | None = None,
    tuning: Tuning | None = None,
    adjustment: str = "stratification",
    strata: int | Literal["auto"] | None = None,
    estimand: Estimand = "ate",
    outcome_model: Literal["none", "linear", "auto"] | None = None,
    outcome_covariates: Sequence[str] | None = None,
    missing: Missing = "auto",
    imputations: int | None = None,
    missing_outcome: Literal["weight", "drop"] | None = None,
    trim: Literal["common_support", "crump"] | Sequence[float] | None = None,
    ratio: int | None = None,
    replace: bool | None = None,
    caliper: float | None = None,
    exact: Sequence[str] | None = None,
    subgroups: Sequence[str] | None = None,
    cluster: str | None = None,
    sample_weight: str | None = None,
    bootstrap: int | None = None,
    alpha: float = 0.05,
    seed: int = 0,
    **unknown: Never,
) -> Estimate:
    """Estimate a treatment's effects. The keywords are a spec's fields; `treatment` and `covariates` are required.

    `method` may also be a scikit-learn classifier, which is cross-fitted and itself left as it is.
    Raises EquipoiseError, whose `problem` is what the service would answer.
    """
    given = {name: value for name, value in locals().items() if name in Spec.model_fields and value is not None}
    classifier = method if hasattr(method, "fit") and not isinstance(method, type) else None
    try:
        spec = (
            Spec.model_validate(given | unknown)
            if classifier is None
            else _ClassifierSpec.model_validate(given | unknown | {"method": OWN_CLASSIFIER})
        )
    except ValidationError as error:
        raise invalid_request(error) from None
    frame = snapshot(frame)
    data = as_polars(frame, spec.roles())
    origin = Origin(digest(data))
    for name in companions([str(name) for name in frame.columns], data.columns):
        # A column that cannot be read is no reason to refuse an analysis that does not use it.
        with suppress(EquipoiseError):
            data = data.with_columns(as_polars(frame, {"outcome": [name]}))
    output = analyse(data, spec, Allowance(), origin, classifier=classifier)
    result = Estimate.model_construct(**dict(output.result))
    result._tables, result._frame = output.tables, frame
    return result
