"""The rows of a fit: a table seen through a plan, without its gaps, in as many passes as the fit needs."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from normfit import limits
from normfit.design.plan import Plan
from normfit.design.survey import Survey
from normfit.errors import InputError, Notice, counted, listing
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.options import Progress
from normfit.parallel import Outcome, ordered_map
from normfit.table.block import Block
from normfit.table.cells import sorted_levels

_COPIES_HELD = 3
_ALL_INDICES_BELOW = 100_000  # above this, only the LIBSVM indices that occur get a column


@dataclass(frozen=True)
class Rows:
    """Rows that the fit uses."""

    block: Block
    used_before: int
    read_before: int
    weights: Floats | None

    @property
    def numbers(self) -> Ints:
        """Counted from 1 over the table's data rows, dropped ones included."""
        return self.read_before + 1 + self.block.positions

    def take(self, places: Ints) -> "Rows":
        return replace(
            self, block=self.block.take(places), weights=None if self.weights is None else self.weights[places]
        )


@dataclass(frozen=True)
class Reading:
    """What was read, for the first line of a report."""

    source: str
    columns: int
    target_is_guessed: bool
    notes: list[str]


class Dataset:
    def __init__(self, plan: Plan, progress: Progress, check: Callable[[int, Survey], None] | None = None) -> None:
        """`check` is given the design's width and the survey so far, so that it can refuse a job early."""
        self.plan, self.encoding, self.survey = plan, plan.encoding, Survey()
        self.notices = list(plan.notices)
        self._progress, self._check, self._settled = progress, check, False
        self._highest_degree = max(sum(f.power for f in term) for term in plan.encoding.with_target.terms)
        self.uses = list(dict.fromkeys(plan.encoding.uses() + plan.extra_uses))
        if plan.cluster and plan.cluster in plan.encoding.categories:  # one reading of the column serves both
            self.uses = [use for use in self.uses if use.column != plan.cluster or use in plan.encoding.uses()]

    def map(self, work: Callable[[Rows], Outcome], stage: str) -> Iterator[Outcome]:
        """One pass. After the first, `encoding` has its levels and `survey` is whole."""
        yield from ordered_map(work, self._rows(stage))
        if not self._settled:
            self._settle()
            self._settled = True

    def _rows(self, stage: str) -> Iterator[Rows]:
        used = read = 0
        for block, survey in self.plan.table.map(self.uses, self._screen, self._progress, stage):
            if not self._settled:
                self.survey.merge(survey)
                self._check_growth()
            if len(block):
                yield Rows(block, used, read, block.column(self.plan.weights) if self.plan.weights else None)
            used, read = used + len(block), read + len(block) + survey.dropped + survey.unusable
        if self._settled and used != self.survey.used:
            raise InputError(f"{self.plan.table.label} changed while it was being read. Run the fit again.")

    def _screen(self, block: Block) -> tuple[Block, Survey]:
        survey = Survey()
        wanted = ~survey.find_gaps(block)
        if self.plan.weights:
            weights = block.column(self.plan.weights)
            if (negative := weights < 0).any():
                row = int(np.argmax(negative))
                raise InputError(f"{block.locate(row)}: --weights cannot be negative, and this is {weights[row]:g}.")
            survey.unusable = int((wanted & (weights == 0)).sum())
            wanted &= weights != 0
        block = block.keep(wanted)
        self.plan.encoding.check_logs(block)
        if not self._settled:
            survey.observe(block, sparse=self.encoding.is_sparse)
            if block.sparse is not None and np.abs(block.sparse.data).max(initial=0) > limits.MAGNITUDE:
                raise InputError(f"{self.plan.table.label} has a value past {limits.MAGNITUDE:g}. Change its units.")
        return block, survey

    def _check_growth(self) -> None:
        if not self.survey.used:
            return
        for name in self.encoding.categories:
            most = limits.LEVELS if name in self.plan.named else limits.UNNAMED_LEVELS
            if len(self.survey.levels[name]) > most:
                fix = "" if name in self.plan.named else ", or name it in --categorical to use it all the same"
                raise InputError(f"Column {name} has over {most:,} levels. Leave it out with --ignore{fix}.")
        self._check_magnitudes(lambda exponent: exponent > math.log10(limits.MAGNITUDE), "large")
        counts = {name: len(levels) for name, levels in self.survey.levels.items()}
        counts[""] = len(self.survey.sparse_indices)
        width = sum(math.prod(counts[f.column] for f in term if not f.is_numeric) for term in self.encoding.terms)
        if width > limits.DESIGN_COLUMNS:
            raise InputError(f"The terms expand to {width:,} columns, and the limit is {limits.DESIGN_COLUMNS:,}.")
        if self._check:
            self._check(width, self.survey)

    def _check_magnitudes(self, is_past: Callable[[Any], Any], word: str) -> None:
        reach = self.survey.reach()
        logs = np.log10(np.where(reach > 0, reach, 1))
        if not np.any(is_past(logs * self._highest_degree)):
            return
        exponents, features = dict(zip(self.survey.numeric, logs.tolist(), strict=True)), set(self.encoding.features)
        sizes = {name: exponent for name, exponent in exponents.items() if name not in features}
        for term in self.encoding.with_target.terms:
            factors = [factor for factor in term if factor.kind == "number" and factor.column in exponents]
            sizes[":".join(f.name for f in factors)] = sum(f.power * exponents[f.column] for f in factors)
        for name, exponent in sizes.items():
            if is_past(exponent):
                raise InputError(
                    f"{name} reaches about 1e{exponent:.0f}, too {word} to be squared in a double. "
                    f"Change its units, so that it lies between {1 / limits.MAGNITUDE:g} and {limits.MAGNITUDE:g}."
                )

    def _settle(self) -> None:
        survey, draft = self.survey, self.encoding
        if not survey.used:
            cause = f"each has a gap (by column: {survey.describe_gaps()})" if survey.dropped else "each has weight 0"
            raise InputError(f"No rows are left to fit: {cause}. Leave out a column with --ignore.")
        self._check_magnitudes(lambda exponent: exponent < -math.log10(limits.MAGNITUDE), "small")
        levels = {name: tuple(sorted_levels(survey.levels[name])) for name in draft.categories}
        for name, level in self.plan.baselines.items():
            if level not in levels[name]:
                raise InputError(f"--baseline: {name} has no level '{level}'. Its levels are {listing(levels[name])}.")
        baselines = {name: self.plan.baselines.get(name, levels[name][0]) for name in set().union(*draft.contrasts)}
        baselines = dict(sorted(baselines.items()))
        two_valued = survey.two_valued()  # a power of such a column says nothing new
        kept = [at for at, term in enumerate(draft.terms) if self.plan.added_powers.get(term) not in two_valued]
        draft = replace(
            draft, terms=tuple(draft.terms[at] for at in kept), contrasts=tuple(draft.contrasts[at] for at in kept)
        )
        self.encoding = replace(draft, levels=levels, baselines=baselines, sparse_indices=self._sparse_indices())
        for name in (name for name in baselines if len(levels[name]) == 1):
            message = f"Column {name} has one level only ({levels[name][0]}), so it was left out."
            self.notices.append(Notice("column_skipped", message, (name,)))
        if not self.encoding.width:
            raise InputError(f"{self.plan.table.label} has no feature with a value.")
        if not self.encoding.is_sparse and (twice := [n for n, c in Counter(self.encoding.names).items() if c > 1]):
            raise InputError(f"Two terms would both be called '{twice[0]}'. Rename that column, or --ignore it.")
        self.notices += survey.notices()

    def _sparse_indices(self) -> tuple[int, ...]:
        met = self.survey.sparse_indices
        if not met:
            return ()
        indices = range(min(min(met), 1), max(met) + 1) if max(met) <= _ALL_INDICES_BELOW else sorted(met)
        return tuple(index for index in indices if not self.plan.ignored or f"x{index}" not in self.plan.ignored)

    def load(self) -> list[Rows]:
        """Every row, in memory."""
        parts, cells = [], 0
        for rows in self.map(lambda rows: rows, "Reading"):
            parts.append(replace(rows, block=rows.block.detached()))
            cells += len(rows.block) * len(self.encoding.terms) + (
                0 if rows.block.sparse is None else rows.block.sparse.nnz
            )
            job = f"Holding {self.survey.used:,} rows for this fit"
            limits.require_memory(_COPIES_HELD * 8 * cells, job, "Fit fewer rows or features.")
        return parts

    def stack(self, parts: list[Rows]) -> Matrix:
        """The design of these rows. The list is emptied as it goes, to keep memory low."""
        blocks = (parts.pop(0).block for _ in range(len(parts)))
        return Matrix.stack(ordered_map(self.encoding.design, blocks), self.survey.used)

    @property
    def row_counts(self) -> dict[str, int]:
        return {"used": self.survey.used, "dropped": self.survey.dropped + self.survey.unusable}

    @property
    def reading(self) -> Reading:
        table, survey = self.plan.table, self.survey
        notes = table.notes
        notes += [f"{counted(survey.passed_over[''], 'line')} of notes passed over"] * bool(survey.passed_over[""])
        notes += [f"summary rows passed over: {survey.totals}"] * bool(survey.totals)
        empty = [name for name in table.names if table.census(name).kind == "empty" and not table.is_unnamed(name)]
        notes += [f"no values in {listing(empty)}"] * bool(empty and table.has_header)
        notes += [f"{counted(survey.unusable, 'row')} of weight 0"] * bool(survey.unusable)
        columns = sum(table.census(name).kind != "empty" for name in table.names) + len(self.encoding.sparse_indices)
        return Reading(table.label, columns, self.plan.target_is_guessed, notes)
