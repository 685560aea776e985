"""Numbers and gaps as people write them. Files and data frames are both read by these rules, and by no others."""

import re
from dataclasses import dataclass
from typing import Self

import polars as pl

GAP_TOKENS = ["NA", "N/A", "n/a", "NULL", "null", ".", "NaN", "nan", "#N/A", "<NA>"]

_SPACES = "[ '\u2019\u00a0\u202f]"


def _spelling(point: str, group: str) -> str:
    """With digits grouped in threes, or in the Indian way."""
    whole = rf"[1-9]\d{{0,2}}(({group}|{_SPACES})\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}|\d*"
    return rf"^[-+]?({whole})({point}\d*)?([eE][-+]?\d+)?$"


# By decimal mark.
SPELLINGS = {".": _spelling(r"\.", ","), ",": _spelling(",", r"\.")}
PLAIN_INTEGER = r"^(0|-?[1-9][0-9]{0,17})$"
# Meant as a number, though it may not be read as one: 12%, $5, 1,234.
NUMBER_LIKE = r"^[-+−(~=']*\s?\p{Sc}?\s?[-−]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?\s?[%\p{Sc}]?[-)]?$"  # noqa: RUF001
NUMBER_WITH_UNIT = r"^-?\d[\d.,]*\s?[\p{L}°/]{1,8}$"
# <=20, 20-50, 50+, under 5, 3 or more.
BAND = r"(?i)^([<>≤≥]|(under|over|less than|more than)\s).*\d|\d[km%]?\s*(\+|(-|–|to)\s*\p{Sc}?\d.*|(or|and) \pL+)$"  # noqa: RUF001
# For single cells: one that is no column's name, and one that is a measurement with a decimal point and no code.
BARE_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d([eE][-+]?\d+)?\s*")
MEASUREMENT = re.compile(r"\s*(-?0\.\d{3,}|-?\d*\.\d{4,}|-\d*\.\d\d?|\d{4,}\.\d\d)\s*")

_WORD = re.compile(r"(?![-+]?(inf|nan)).*?[^\W\d_e]", re.IGNORECASE)
_LONG_OR_PADDED = r"^(0\d+|\d{19,})$"
# As floats, 1.1 is 1.10, 1e2 is 10e1, and long ids run together.
_MAY_COLLIDE = r"\.\d*[1-9]|[eE]|\d{16}"
_MOST_OPTIONS = 30
_GLANCE_ROWS = 200


@dataclass(frozen=True)
class NumberText:
    """A column of text, judged as numbers."""

    text: pl.Series  # without signs of currency, and with plain minus signs
    marks: str  # the decimal marks under which every cell is a number: none, one or both

    @classmethod
    def of(cls, text: pl.Series) -> Self:
        values = text.drop_nulls()
        if starts_with_word(values) or are_codes(values):
            return cls(text, "")
        if not any(part.cast(pl.Float64, strict=False).has_nulls() for part in _glance_first(values)):
            return cls(text, ".," if all_match(values, SPELLINGS[","]) else ".")
        if not all_match(values, r"\d") or values.str.extract(r"(\p{Sc})").drop_nulls().n_unique() > 1:
            return cls(text, "")
        if values.str.contains("[\\p{Sc}\u2212(]").any():
            text = text.str.replace(r"\s?\p{Sc}\s?", "").str.replace("\u2212", "-").str.replace(r"^\((.*)\)$", "-$1")
        return cls(text, "".join(mark for mark, pattern in SPELLINGS.items() if all_match(text, pattern)))

    def has(self, mark: str) -> pl.Series:
        return self.text.str.contains(mark, literal=True)

    def plain(self, mark: str) -> pl.Series:
        """As a program writes numbers."""
        groups = f"{_SPACES}|[{',' if mark == '.' else '.'}]"
        digits = self.text.str.replace_all(groups, "") if self.text.str.contains(groups).any() else self.text
        return digits.str.replace(",", ".", literal=True) if mark == "," else digits


def to_numbers(plain: pl.Series, keep_apart: bool) -> pl.Series:
    """Integers if they all are. With `keep_apart`, the text stays if different values would become one float."""
    if not any(part.drop_nulls().cast(pl.Int64, strict=False).has_nulls() for part in _glance_first(plain)):
        return plain.cast(pl.Int64)
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() > plain.null_count():
        return plain
    if keep_apart:
        risky = plain.str.contains(_MAY_COLLIDE)
        if numbers.filter(risky).n_unique() < plain.filter(risky).n_unique():
            return plain
    return numbers.fill_nan(None)


def starts_with_word(text: pl.Series) -> bool:
    """Whether its first cell shows that it is not numbers. In a wide table, that spares thousands of searches."""
    return bool(len(text) and _WORD.match(text[0] or ""))


def are_codes(text: pl.Series) -> bool:
    """Digits such as 007, and ids with more of them than a number can keep."""
    return all_match(text, r"^\d+$") and text.str.contains(_LONG_OR_PADDED).any()


def are_option_lists(text: pl.Series) -> bool:
    """Whether cells such as 1,2 could be the boxes ticked in a survey's question. Halves and quarters are not."""
    if not all_match(text, r"^[12]?\d(,\s?[1-3]?\d)*$") or text.str.contains(r",\s?0").any():
        return False
    options = text.drop_nulls().unique().str.extract_all(r"\d+").cast(pl.List(pl.Int64))
    later = set(options.list.slice(1).explode(empty_as_null=False))
    repeats = (options.list.n_unique() < options.list.len()).any()
    return not repeats and not later <= {5, 25} and max(later) <= _MOST_OPTIONS


def without_padding(text: pl.Series) -> pl.Series:
    """A cell with nothing else is a gap."""
    stripped = text.str.strip_chars()
    return stripped.replace("", None) if stripped.str.len_bytes().min() == 0 else stripped


def all_match(text: pl.Series, pattern: str) -> bool:
    """Gaps apart."""
    return all(part.str.contains(pattern).all() for part in _glance_first(text))


def _glance_first(text: pl.Series) -> list[pl.Series]:
    """The first few cells usually settle a question about all of them."""
    return [part for part in (text[:_GLANCE_ROWS], text[_GLANCE_ROWS:]) if len(part)]
