"""Learning an imputation from the training rows, and saying what it filled in."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from normfit.design.encoding import Encoding
from normfit.design.imputation import MISSING_LEVEL, Imputation, as_shares
from normfit.design.survey import Survey
from normfit.errors import InputError, counted, listing
from normfit.numerics.arrays import Floats, Ints
from normfit.table.block import Block
from normfit.table.cells import BLANK_LEVEL, is_missing_word


@dataclass(frozen=True)
class Totals:
    """Of the values that are present, for each of an encoding's numeric features."""

    sums: Floats
    counts: Ints

    @classmethod
    def of(cls, encoding: Encoding, block: Block) -> "Totals":
        numbers = block.numbers[[block.slots[name] for name in encoding.numeric_features]]
        is_present = ~np.isnan(numbers)
        return cls(np.where(is_present, numbers, 0.0).sum(axis=1), is_present.sum(axis=1))

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(self.sums + other.sums, self.counts + other.counts)


def learnt(encoding: Encoding, survey: Survey, totals: Totals) -> Imputation:
    means, ranges = {}, survey.ranges()
    for name, total, count in zip(encoding.numeric_features, totals.sums.tolist(), totals.counts.tolist(), strict=True):
        if not count:
            raise InputError(f"--impute: {name} has no value in the rows to fit, so it has no mean. Leave it out.")
        lowest, highest = ranges[name]
        means[name] = min(max(total / count, lowest), highest)  # so that rounding leaves a constant column constant
    shares = {}
    for name in (*encoding.categories, *encoding.absorbed):
        counts = survey.levels[name]
        missing = _missing_levels(encoding, name, counts).most_common()
        shares[name] = {min(missing, key=lambda pair: (-pair[1], pair[0]))[0]: 1.0} if missing else as_shares(counts)
    return Imputation(means, shares)


def _missing_levels(encoding: Encoding, name: str, counts: Counter[str]) -> Counter[str]:
    """An SVM has a level for each way to write no value, and a regression one for them all."""
    column = encoding.columns[name]

    def is_missing(level: str) -> bool:
        if column.role != "category with blank":
            return level == MISSING_LEVEL
        return level == BLANK_LEVEL or (is_missing_word(level) and level not in column.not_missing)

    return Counter({level: count for level, count in counts.items() if is_missing(level)})


def describe_filling(encoding: Encoding, survey: Survey, totals: Totals) -> list[str]:
    """A note for the report, if anything was filled in. An encoding that has no means is that of --by."""
    filled = list(_filled_columns(encoding, survey, totals))
    return [f"filled in {listing(filled)}"] if filled else []


def _filled_columns(encoding: Encoding, survey: Survey, totals: Totals) -> Iterator[str]:
    assert encoding.imputation
    for name, present in zip(encoding.numeric_features, totals.counts.tolist(), strict=True):
        if present < survey.used:
            mean = encoding.imputation.means.get(name)
            value = "the group's mean" if mean is None else f"mean {mean:.6g}"
            if mean is not None and encoding.columns[name].role == "date":
                value = "the mean date"
            yield f"{name} ({counted(survey.used - present, 'row')}, {value})"
    for name in encoding.features:
        if name not in encoding.numeric_features and (missing := _missing_levels(encoding, name, survey.levels[name])):
            yield f"{name} ({counted(missing.total(), 'row')}, level {' or '.join(sorted(missing))})"
