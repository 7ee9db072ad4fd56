"""Which rows a fit can use, whether they are within the limits, and the encoding that they settle."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from normfit import limits
from normfit.design.encoding import Encoding
from normfit.design.groups import rows_by_key
from normfit.design.imputation import MISSING_LEVEL
from normfit.design.levels import LevelFinder, are_short_codes, merged_spellings
from normfit.design.plan import Plan
from normfit.design.survey import LeftOut, MissingValues, Survey
from normfit.errors import InputError, Notice, counted, listing, require_usage
from normfit.table.block import Block, Locator
from normfit.table.cells import sorted_levels
from normfit.table.reader import Doubt

_ALL_INDICES_BELOW = 100_000  # above this, only the LIBSVM indices that occur get a column
_COPIES_HELD = 3
_LARGEST_EXPONENT = math.log10(limits.MAGNITUDE)

Aliases = Mapping[str, Mapping[str, str]]  # for each column, from a spelling to its level


def usable_rows(plan: Plan, block: Block, locate: Locator) -> tuple[Block, LeftOut]:
    block, by_filter = _filtered(plan, block, locate)
    needed = {*block.slots, *block.levels} - plan.imputed if plan.imputed else None
    missing, is_incomplete = MissingValues.find(block, needed)
    is_usable = ~is_incomplete
    weightless = 0
    if plan.weights:
        weights = block.column(plan.weights)
        if (negative := weights < 0).any():
            row = int(np.argmax(negative))
            where = locate(int(block.positions[row]))
            raise InputError(f"{where}: --weights cannot be negative, and this is {weights[row]:g}.")
        weightless = int((is_usable & (weights == 0)).sum())
        is_usable &= weights != 0
    left_out = by_filter + LeftOut(missing, weightless, by_group=rows_by_key(block, plan.by, ~is_usable))
    block = block.keep(is_usable)
    if plan.imputed:  # numbers keep their gaps, since each group and each fold has means of its own
        levels = {name: one.filled(MISSING_LEVEL) for name, one in block.levels.items()}
        block = replace(block, levels=levels)
    plan.encoding.check_logs(block, locate)
    if block.sparse is not None and np.abs(block.sparse.data).max(initial=0) > limits.MAGNITUDE:
        raise InputError(f"{locate(0)}, or below it: a value is past {limits.MAGNITUDE:g}. Change its units.")
    return plan.encoding.with_derived(block, locate), left_out


def _filtered(plan: Plan, block: Block, locate: Locator) -> tuple[Block, LeftOut]:
    if not all(are_short_codes(block.levels[name].names) for name in plan.presumed_codes):
        raise Doubt("count all rows")
    return plan.where.apply(block, locate, plan.by) if plan.where else (block, LeftOut())


def first_sample(plan: Plan, blocks: Iterable[tuple[Block, Locator]]) -> Block:
    """The first rows that pass --where, with their derived columns. They may hold missing values."""
    left_out = LeftOut()
    for whole, locate in blocks:
        block, by_filter = _filtered(plan, whole, locate)
        if len(block) or not plan.where:
            return plan.encoding.with_derived(block)
        left_out += by_filter
    raise _no_rows(plan, left_out)


def _no_rows(plan: Plan, left_out: LeftOut) -> InputError:
    cause, fix = "each has weight 0.", ""
    if left_out.missing.rows:
        cause, fix = f"each has a missing value ({left_out.missing.describe()}).", " Leave out a column with --ignore."
    if not plan.where or not left_out.filtered:
        return InputError(f"No rows are left to fit: {cause}{fix}")
    rest = f"{counted(left_out.filtered, 'row')}, and of the others {cause}" if left_out.dropped else "every row."
    hints = "".join(f" {notice.message}" for notice in plan.where.notices)
    return InputError(f"No rows are left to fit: --where {plan.where.text} leaves out {rest}{hints}")


def design_width(plan: Plan, survey: Survey) -> int:
    """At most, for the rows so far. Raises an error if they are past a limit."""
    encoding = plan.encoding
    for name in encoding.categories:
        if len(survey.levels[name]) > limits.UNNAMED_LEVELS and name in plan.watched and name not in plan.named:
            raise Doubt("count all rows")
        if len(survey.levels[name]) > limits.LEVELS:
            raise InputError(
                f"Column {name} has over {limits.LEVELS:,} levels. Leave it out with --ignore; regress can --absorb it."
            )
    _check_magnitudes(encoding, survey, too_large=True)
    counts = {name: len(levels) for name, levels in survey.levels.items()} | {"": len(survey.sparse_indices)}
    width = len(encoding.terms)
    if encoding.categories or encoding.is_sparse:
        width = sum(math.prod(counts[one.column] for one in term if not one.is_numeric) for term in encoding.terms)
    if width > limits.DESIGN_COLUMNS:
        raise InputError(f"The terms expand to {width:,} columns, and the limit is {limits.DESIGN_COLUMNS:,}.")
    return width


def require_room_for_rows(plan: Plan, width: int, survey: Survey) -> None:
    """For a fit that holds its rows in memory."""
    cells = survey.used * len(plan.encoding.terms) + survey.stored_cells
    job = f"Holding {survey.used:,} rows for this fit"
    limits.require_memory(_COPIES_HELD * 8 * cells, job, "Fit fewer rows or features.")


def _check_magnitudes(encoding: Encoding, survey: Survey, *, too_large: bool) -> None:
    sign = 1 if too_large else -1
    magnitudes = survey.magnitudes()
    logs = np.log10(np.where(magnitudes > 0, magnitudes, 1))
    if not (sign * logs * encoding.highest_degree > _LARGEST_EXPONENT).any():
        return
    exponents = dict(zip(survey.numeric, logs.tolist(), strict=True))
    in_terms = {name for factor in encoding.factors for name in (factor.column, *encoding.columns_of(factor))}
    sizes = {name: exponent for name, exponent in exponents.items() if name not in in_terms}
    for term in encoding.with_target.terms:
        factors = [factor for factor in term if factor.kind == "number" and factor.column in exponents]
        sizes[":".join(one.name for one in factors)] = sum(one.power * exponents[one.column] for one in factors)
    for name, exponent in sizes.items():
        if sign * exponent > _LARGEST_EXPONENT:
            raise InputError(
                f"{name} reaches about 1e{exponent:.0f}, too {'large' if too_large else 'small'} to be squared in a "
                f"double. Change its units, so that it lies between {1 / limits.MAGNITUDE:g} and {limits.MAGNITUDE:g}."
            )


def with_merged_levels(plan: Plan, survey: Survey) -> tuple[Survey, Aliases]:
    aliases = {}
    levels = dict(survey.levels)
    for name, counts in survey.levels.items():
        if merged := merged_spellings(counts, plan.encoding.decimal):
            aliases[name] = merged
            levels[name] = Counter()
            for level, count in counts.items():
                levels[name][merged.get(level, level)] += count
    return replace(survey, levels=levels), aliases


def settled_encoding(plan: Plan, survey: Survey, label: str) -> tuple[Encoding, list[Notice]]:
    """The draft with the levels of the whole table."""
    draft = plan.encoding
    if not survey.used:
        raise _no_rows(plan, survey.left_out)
    _check_magnitudes(draft, survey, too_large=False)
    levels = {name: tuple(sorted_levels(survey.levels[name])) for name in draft.categories}
    if plan.imputed:  # last, as it would make a poor baseline
        levels = {name: tuple(sorted(own, key=MISSING_LEVEL.__eq__)) for name, own in levels.items()}
    baselines = {name: levels[name][0] for name in sorted(set().union(*draft.contrasts))}
    for name, typed in plan.baselines.items():
        level = LevelFinder(frozenset(levels[name]), "spelling", ".")(typed)
        if level not in levels[name]:
            raise InputError(f"--baseline: {name} has no level '{typed}'. Its levels are {listing(levels[name])}.")
        require_usage(
            name in baselines,
            f"--baseline: every level of {name} gets its own weight in this model, so none is a baseline. Drop it.",
        )
        baselines[name] = level
    two_valued = survey.two_valued() if plan.added_powers else set()  # a power of such a column says nothing new
    kept = [at for at, term in enumerate(draft.terms) if plan.added_powers.get(term) not in two_valued]
    encoding = replace(
        draft,
        terms=tuple(draft.terms[at] for at in kept),
        contrasts=tuple(draft.contrasts[at] for at in kept),
        levels=levels,
        baselines=baselines,
        sparse_indices=_sparse_indices(plan, survey),
    )
    if not encoding.width:
        raise InputError(f"{label} has no feature with a value.")
    if not encoding.is_sparse and (twice := [name for name, count in Counter(encoding.names).items() if count > 1]):
        raise InputError(f"Two terms would both be called '{twice[0]}'. Rename that column, or --ignore it.")
    notices = [
        Notice("column_skipped", f"Column {name} has one level only ({levels[name][0]}), so it was left out.", (name,))
        for name in baselines
        if len(levels[name]) == 1
    ]
    return encoding, notices


def _sparse_indices(plan: Plan, survey: Survey) -> tuple[int, ...]:
    met = survey.sparse_indices
    if not met:
        return ()
    indices = range(min(min(met), 1), max(met) + 1) if max(met) <= _ALL_INDICES_BELOW else sorted(met)
    return tuple(index for index in indices if not plan.ignored or f"x{index}" not in plan.ignored)
