"""The Python interface: a pandas or polars data frame in, a result out."""

import hashlib
from collections import Counter
from typing import Any

import polars as pl
from pydantic import PrivateAttr, ValidationError

from api_schemas.errors import EquipoiseError, invalid_request, quoted
from api_schemas.result import Result
from api_schemas.spec import Spec
from equipoise.analysis import analyse
from equipoise.data.column_names import ColumnNames
from equipoise.data.origin import Origin
from equipoise.data.typed_values import as_text, from_pandas, from_polars
from equipoise.report.page import render_report
from equipoise.report.summary import text_summary
from equipoise.run import Run


class Estimate(Result):
    """A result that prints as a summary and displays as the report."""

    _tables: dict[str, pl.DataFrame] = PrivateAttr(default_factory=dict)

    def table(self, name: str = "rows") -> pl.DataFrame:
        """One of `downloads`. `rows` has each input row's score, set and weight."""
        return self._tables[name]

    def report(self) -> str:
        """One self-contained HTML page."""
        return render_report(self)

    def _repr_html_(self) -> str:
        return self.report()

    def __str__(self) -> str:
        return text_summary(self)

    __repr__ = __str__


def estimate(frame: Any, **spec: Any) -> Estimate:
    """Estimate an effect. The keywords are the fields of a spec, such as treatment, outcome and covariates.

    Raises EquipoiseError, whose `problem` is what the service would answer.
    """
    try:
        checked = Spec.model_validate(spec)
    except ValidationError as error:
        raise invalid_request(error) from None
    data = _used_columns(frame, checked)
    analysis = analyse(data, checked, Run(), Origin(_digest(data)))
    result = Estimate.model_construct(**dict(analysis.result))
    result._tables = analysis.tables
    return result


def _used_columns(frame: Any, spec: Spec) -> pl.DataFrame:
    if not hasattr(frame, "columns"):
        raise TypeError(f"estimate() takes a pandas or polars DataFrame, not {type(frame).__name__}")
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    names = [str(name) for name in frame.columns]
    available = ColumnNames(names)
    used = {available.find(name, field) for field, wanted in spec.roles().items() for name in wanted}
    for name, count in Counter(names).items():
        if count > 1 and name in used:
            raise EquipoiseError(
                "repeated_column", f"{count} columns are called {quoted(name)}. Give each its own name."
            )
    return pl.DataFrame({name: _series(frame, index) for index, name in enumerate(names) if name in used})


def _series(frame: Any, index: int) -> pl.Series:
    return from_polars(frame.to_series(index)) if isinstance(frame, pl.DataFrame) else from_pandas(frame.iloc[:, index])


def _digest(data: pl.DataFrame) -> str:
    digest = hashlib.sha256()
    for name in data.columns:
        digest.update(name.encode())
        series = data[name].rename("")
        numbers = series.cast(pl.Float64) if series.dtype.is_numeric() else None
        # Past 2^53, a float would stand for several integers.
        if numbers is not None and (series.dtype.is_float() or (numbers.abs() < 2**53).all()):
            digest.update(numbers.to_numpy().data)
        elif not series.dtype.is_nested() and series.dtype != pl.Binary:
            digest.update("\0".join(map(str, as_text(series).to_list())).encode())
    return digest.hexdigest()
