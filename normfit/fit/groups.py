"""--by: the table is read once, and each group gets the fit that its rows alone would."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from normfit.design.groups import Grouping, Key, describe_key
from normfit.design.levels import LevelFinder
from normfit.design.plan import Plan
from normfit.design.roles import key_column
from normfit.design.screen import design_width, settled_encoding
from normfit.design.survey import LeftOut, Survey
from normfit.engine.passes import Engine
from normfit.engine.store import Store
from normfit.errors import InputError, NormfitError, Notice, counted
from normfit.fit.dataset import Check, Dataset, Rows, Source, Value, noting_gaps
from normfit.fit.regrouping import Buckets, Piece, require_few_groups
from normfit.fit.results import NOT_IN_JSON, Result
from normfit.model.grouped import GroupedModel, with_key_columns
from normfit.model.models import Model
from normfit.numerics.arrays import Ints
from normfit.table.block import Block
from normfit.table.cells import sorted_levels

_ONLY_OF_THE_WHOLE = ("command", "input")


@dataclass(frozen=True, repr=False)
class Group:
    """Its other attributes are the fields of its result."""

    key: dict[str, str]
    fields: dict[str, Any]  # as in JSON; only `rows` and `error` if it was not fitted
    model: Model | None = None
    result: Result | None = None  # None too where it was solved together with others

    @classmethod
    def of(cls, key: dict[str, str], result: Result) -> "Group":
        fields = {name: value for name, value in result.to_dict().items() if name not in _ONLY_OF_THE_WHOLE}
        fields["rows"] = {"used": result.rows["used"], "dropped": 0}
        return cls(key, fields, result.model, result)

    @property
    def error(self) -> str | None:
        return self.fields.get("error")

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("fields", ()):
            raise AttributeError(f"The group has no field {name!r}.")
        return self.fields[name]

    def __repr__(self) -> str:
        return f"<Group {describe_key(self.key)}{', not fitted' if self.error else ''}>"


@dataclass(frozen=True, kw_only=True, repr=False)
class GroupedResult(Result):
    by: list[str]
    groups: list[Group]
    model: GroupedModel = field(metadata=NOT_IN_JSON)
    dataset: Dataset | None = field(metadata=NOT_IN_JSON)  # a plot reads the rows again

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"dataset": None}

    def to_dict(self) -> dict[str, Any]:
        return Result.to_dict(self) | {"groups": [{"key": group.key, **group.fields} for group in self.groups]}


@dataclass(frozen=True)
class GroupSource(Source):
    whole: Dataset
    key: dict[str, str]
    rows: int
    blocks: Callable[[], Iterator[Block]]

    @property
    def known_rows(self) -> int:
        return self.rows

    def first_block(self) -> Block:
        return next(self.blocks())

    def scan_as_read(
        self, *, check: Check, keep_blocks: bool, task: Callable[[Rows], Value] | None = None
    ) -> tuple[Dataset, Value | None]:
        """The blocks are always kept, since the table holds other rows too."""
        store = Store[Block]()
        survey, counts = Survey(), []
        for block in self.blocks():
            survey += Survey.of(block, LeftOut(), with_sparse=self.plan.encoding.is_sparse)
            check(design_width(self.plan, survey), survey)
            store.append(block, block.size)
            counts.append((0, len(block)))  # a block's positions count from the table's first row already
        if not store.is_whole:
            raise InputError("--by keeps a group's rows in a temporary file, and the disk has no room. Set TMPDIR.")
        encoding, notices = settled_encoding(self.plan, survey, "The group")
        dataset = replace(
            self.whole,
            engine=self.engine,
            encoding=encoding,
            survey=survey,
            aliases={},
            notices=[notice for notice in notices if notice not in self.whole.notices],
            counts=counts,
            store=store,
        )
        return dataset, dataset.sum(task, "Summing") if task else None


FitOne = Callable[[GroupSource], Result]
# Fits those of a block's groups that are plain, given their bounds. It may ask for any one to be fitted by itself.
FitMany = Callable[[Dataset, Block, Ints, Callable[[int], Group]], Mapping[int, tuple[dict[str, Any], Model]]]


def _check_groups(plan: Plan, _width: int, survey: Survey) -> None:
    require_few_groups(max(len(survey.levels[name]) for name in plan.by), plan.by)


def fit_groups(source: Source, command: str, fit_one: FitOne, fit_many: FitMany | None = None) -> GroupedResult:
    check = partial(_check_groups, source.plan)
    if source.plan.encoding.imputation:  # each group fills its own gaps
        whole, totals = source.scan_gaps(check=check, keep_blocks=True)
        reading = noting_gaps(whole, totals).reading
    else:
        whole, _ = source.scan(check=check, keep_blocks=True)
        reading = whole.reading
    cells_per_row = len(source.plan.uses) + whole.survey.stored_cells // whole.survey.used
    buckets = Buckets.of(whole, cells_per_row)
    whole = whole.without_blocks()
    fitter = _Fitter(whole, buckets, fit_one, fit_many)
    groups: list[Group] = []
    for bucket in range(len(buckets.groups)):
        for group in fitter.fit_bucket(bucket):
            groups.append(group)
            source.engine.progress("Fitting each group", len(groups) / len(buckets.keys))
    buckets.store.close()
    return _result(command, replace(whole, reading=reading), _with_dropped_rows(whole, groups), fitter.errors)


@dataclass(frozen=True)
class _Fitter:
    whole: Dataset
    buckets: Buckets
    fit_one: FitOne
    fit_many: FitMany | None
    errors: list[NormfitError] = field(default_factory=list)

    def _key(self, group: int) -> dict[str, str]:
        return dict(zip(self.whole.plan.by, self.buckets.keys[group], strict=True))

    def _alone(self, group: int, pieces: Callable[[], Iterator[Piece]]) -> Group:
        whole, key, rows = self.whole, self._key(group), int(self.buckets.sizes[group])
        engine = Engine(whole.engine.threads)
        source = GroupSource(
            whole.table, whole.plan, engine, whole, key, rows, lambda: map(self.buckets.block, pieces())
        )
        try:
            return Group.of(key, self.fit_one(source))
        except NormfitError as error:
            if not self.errors:
                self.errors.append(error)
            return Group(key, {"rows": {"used": rows, "dropped": 0}, "error": str(error)})

    def fit_bucket(self, bucket: int) -> Iterator[Group]:
        members = self.buckets.groups[bucket]
        if len(members) == 1:
            yield self._alone(members[0], partial(self.buckets.pieces, bucket))
            return
        (piece,) = self.buckets.pieces(bucket)
        bounds = np.append(0, np.cumsum(self.buckets.sizes[members.start : members.stop]))

        def alone(place: int) -> Group:
            own = piece.take(np.arange(bounds[place], bounds[place + 1]))
            return self._alone(members[place], lambda: iter([own]))

        together = self.fit_many(self.whole, self.buckets.block(piece), bounds, alone) if self.fit_many else {}
        for place, group in enumerate(members):
            yield Group(self._key(group), *together[place]) if place in together else alone(place)


def _with_dropped_rows(whole: Dataset, groups: list[Group]) -> list[Group]:
    """Each group with its count of them; and among the groups, those that have no other rows."""
    by = whole.plan.by
    finders = [LevelFinder(frozenset(whole.survey.levels[name]), "spelling", whole.encoding.decimal) for name in by]
    dropped: Counter[Key] = Counter()
    for spellings, rows in whole.survey.left_out.by_group.items():
        dropped[tuple(find(spelling) for find, spelling in zip(finders, spellings, strict=True))] += rows
    by_key = {tuple(group.key.values()): group for group in groups}
    for key, rows in dropped.items():
        error = "Each of its rows has a missing value" + (", or weight 0." if whole.plan.weights else ".")
        group = by_key.get(key) or Group(dict(zip(by, key, strict=True)), {"rows": {"used": 0}, "error": error})
        by_key[key] = replace(group, fields=group.fields | {"rows": {"used": group.rows["used"], "dropped": rows}})
    if len(by_key) == len(groups):
        return list(by_key.values())
    levels = {name: sorted_levels({key[place] for key in by_key}) for place, name in enumerate(by)}
    return [by_key[key] for key in sorted(by_key, key=Grouping(levels).number)]


def _result(command: str, whole: Dataset, groups: list[Group], errors: list[NormfitError]) -> GroupedResult:
    fitted = [group for group in groups if group.model]
    if not fitted:
        first = next(group for group in groups if group.rows["used"])
        raise type(errors[0])(f"No group could be fitted. In {describe_key(first.key)}: {errors[0]}")
    by = whole.plan.by
    levels = {name: sorted_levels({group.key[name] for group in fitted}) for name in by}
    model = GroupedModel(
        with_key_columns(
            replace(whole.encoding, imputation=None), {name: key_column(whole.table, name) for name in by}, levels
        ),
        by=by,
        keys=[tuple(group.key.values()) for group in fitted],
        models=[group.model for group in fitted if group.model],
        inputs=whole.table.paths,
    )
    return GroupedResult(
        command=command,
        target=fitted[0].fields["target"],
        rows=whole.row_counts,
        input=whole.reading,
        intercept=None,
        weights=None,
        converged=all(group.fields["converged"] for group in fitted),
        cross_validation=None,
        warnings=[*whole.notices, *_notices(groups)],
        by=list(by),
        groups=groups,
        model=model,
        dataset=whole,
    )


def _notices(groups: list[Group]) -> Iterator[Notice]:
    """One for each kind: the first group's in full, and a count of the others."""
    by_code: dict[str, list[tuple[Group, dict[str, Any]]]] = {}
    for group in groups:
        warnings = group.fields.get("warnings", ())
        if group.error:
            warnings = [Notice("group_not_fitted", f"Not fitted. {group.error}", tuple(group.key)).to_dict()]
        for warning in warnings:
            by_code.setdefault(warning["code"], []).append((group, warning))
    for code, found in by_code.items():
        first, warning = found[0]
        message = f"Group {describe_key(first.key)}: {warning['message']}"
        if others := len({id(group) for group, _ in found}) - 1:
            message += f" Likewise {counted(others, 'more group')}; --json has each."
        columns = chain.from_iterable(warning["columns"] for _, warning in found)
        yield Notice(code, message, tuple(dict.fromkeys(columns)))
