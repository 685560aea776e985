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
    analysis = analyse(data, checked, Run(), _digest(data))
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
    if isinstance(frame, pl.DataFrame):
        return frame.to_series(index)
    column = frame.iloc[:, index]
    if column.dtype == "category":
        labels = column.cat.categories.astype("string").str.removesuffix(".0")
        return pl.Series(column.cat.rename_categories(labels).astype("string")).cast(pl.Categorical)
    # An object column may mix numbers and words, and is then read as its text would be.
    column = column.convert_dtypes() if column.dtype == object else column
    return pl.Series(column.astype("string") if column.dtype == object else column)


def _digest(data: pl.DataFrame) -> str:
    digest = hashlib.sha256()
    for name in data.columns:
        digest.update(name.encode())
        series = data[name].rename("")
        if series.dtype.is_numeric():
            digest.update(series.cast(pl.Float64).to_numpy().data)
        elif not series.dtype.is_nested():
            digest.update("\0".join(map(str, series.to_list())).encode())
    return digest.hexdigest()
