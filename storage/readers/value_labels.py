"""What the value labels of Stata and SPSS make of a column: a category, a scale, or numbers with codes among them."""

import re
from collections import Counter
from itertools import pairwise
from typing import Any

import polars as pl

from api_schemas.errors import listed
from equipoise.data.columns import level_label
from storage.readers.cells import Cells
from storage.readers.gaps import with_gaps
from storage.readers.reading import Reading

NO_ANSWER = re.compile(
    r"refus|declin|n.?t know|unknown|not (applicable|stated|asked|ascertained)|no (answer|response)|missing"
    r"|inapplicable|skipped|prefer not|^(dk|n/?a)$",
    re.IGNORECASE,
)


def with_labels(name: str, codes: pl.Series, labels: dict[Any, str], reading: Reading) -> pl.Series:
    """`na_values` may name a code or its label."""
    codes = with_gaps(name, Cells(codes), reading, labels).values
    values = codes.drop_nulls().unique().sort().to_list()
    shown = {value: labels[value] for value in values if labels.get(value)}
    if not shown:
        return codes
    is_category = len(shown) == len(values)
    if not is_category and codes.dtype.is_numeric() and (anchors := _anchors(values, labels)):
        remark = f"is labelled only at {listed([shown.pop(value) for value in anchors])}, so it is read as a scale."
        reading.note_column(name, "labelled_scale", remark)
        if not shown:
            return codes
    # Two codes with one label stay two levels.
    uses = Counter(label.casefold() for label in shown.values())
    shown |= {code: f"{label} ({level_label(code)})" for code, label in shown.items() if uses[label.casefold()] > 1}
    texts = [shown.get(value) or level_label(value) for value in values]
    text = codes.replace_strict(values, texts, default=None, return_dtype=pl.String)
    # Among numbers, a label such as 'refused' stays text, so that no analysis takes its 99 for a measurement.
    return text.cast(pl.Categorical) if is_category else text


def _anchors(values: list[float], labels: dict[Any, str]) -> list[float]:
    """The labelled points of a scale, without any codes for no answer. Empty if the column is not a scale."""
    plain = [value for value in values if not labels.get(value)]
    step = max([1, *(high - low for low, high in pairwise(plain))])
    answers = sorted(
        code for code, label in labels.items() if not isinstance(code, str) and not NO_ANSWER.search(label)
    )
    # Two labels side by side are a category's, or one of them is a code in another language. So is one far out.
    if any(high - low <= 1 for low, high in pairwise(answers)):
        return []
    near = [code for code in answers if plain[0] - step <= code <= plain[-1] + step and not code < 0 <= plain[0]]
    has_both_ends = bool(answers) and answers[0] < plain[0] and answers[-1] > plain[-1]
    # One end alone counts if it is a quantity too: 0 = none, or 89 = 89 or older.
    return [
        code for code in near if code in values and (has_both_ends or not code or level_label(code) in labels[code])
    ]
