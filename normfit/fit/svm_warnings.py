"""What can be wrong with a classifier: an unfinished fit, a class that is never predicted, and a leaked label."""

from collections import Counter
from collections.abc import Mapping
from functools import partial

import numpy as np

from normfit.errors import Notice, listing
from normfit.fit.dataset import Dataset, Rows
from normfit.fit.labels import Classes
from normfit.fit.svm_path import FitAtC
from normfit.numerics.arrays import Floats
from normfit.options import SvmOptions
from normfit.svm.solution import SolverSettings

_FEWEST_ROWS_FOR_LEAK = 20  # with fewer, a category can match the label by chance
_DOMINANT_SHARE = 0.9  # of the summed variances: a kernel then sees little but this column
_RARE_SHARE = 0.5  # of the largest class: giving up a class this small is often the cheapest fit
_SMALL_SD = 0.1  # such a column needs a weight that costs 100 times as much as a standardised one's


def not_converged(fit: FitAtC, options: SvmOptions, settings: SolverSettings, *, name_C: bool) -> list[Notice]:
    unfinished = [machine for machine in fit.machines if not machine.converged]
    if not unfinished:
        return []
    worst = max(unfinished, key=lambda machine: abs(machine.duality_gap))
    subject = "The fit" if len(fit.machines) == 1 else f"{len(unfinished):,} of {len(fit.machines):,} machines"
    if name_C:
        subject += " at C = inf" if fit.C is None else f" at C = {fit.C:g}"
    return [unfinished_fit(subject, worst.duality_gap, worst.violation, worst.solver["sweeps"], options, settings)]


def unfinished_fit(
    subject: str, gap: float, violation: float, sweeps: int, options: SvmOptions, settings: SolverSettings
) -> Notice:
    fixes = []
    if not options.warm_start:
        fixes.append("drop --no-warm-start")
    if not options.standardize:
        fixes.append("add --standardize")
    if sweeps >= settings.max_sweeps:
        fixes.append("raise --max-sweeps")
    message = (
        f"{subject} did not converge: the duality gap is {abs(gap):.2g} against "
        f"--tol {options.tolerance:g}, and a margin is {violation:.2g} from its condition. "
        f"To get there, {' or '.join([*fixes, 'lower --C'])}."
    )
    return Notice("not_converged", message)


def one_class_predicted(fit: FitAtC, options: SvmOptions, column_sds: Floats, class_totals: Floats) -> list[Notice]:
    """`class_totals` are the rows of each class, or the sums of their --weights."""
    is_missed = np.sum(fit.metrics["confusion"]["counts"], axis=0) == 0
    if not is_missed.any() or not fit.converged:  # an unfinished fit has a warning that explains it
        return []
    missed = [name for name, flag in zip(fit.model.classes, is_missed, strict=True) if flag]
    if len(missed) == len(is_missed) - 1:
        finding = f"Every training row is predicted as {fit.model.classes[int(is_missed.argmin())]}."
    else:
        finding = f"No training row is predicted as {listing(missed)}."

    variances = column_sds**2
    widest = int(variances.argmax())
    is_dominant = np.count_nonzero(variances) > 1 and variances[widest] > _DOMINANT_SHARE * variances.sum()
    # A plane can give a wide column a small weight, but a kernel cannot.
    if is_dominant and options.kernel != "linear" and not options.standardize:
        cause = (
            f"Column {fit.model.encoding.names[widest]} varies far more than the others, "
            "so the kernel sees little else. Add --standardize."
        )
        return [Notice("one_class_predicted", f"{finding} {cause}", tuple(sorted(fit.model.encoding.sources[widest])))]
    is_rare = bool(class_totals[is_missed].min() <= _RARE_SHARE * class_totals.max())
    cause = _likely_cause(fit, options, column_sds, missed=set(missed), is_rare=is_rare)
    return [Notice("one_class_predicted", f"{finding} {cause}")]


def _likely_cause(fit: FitAtC, options: SvmOptions, column_sds: Floats, *, missed: set[str], is_rare: bool) -> str:
    if not column_sds.any():
        return "No feature varies, so nothing tells the classes apart. Choose others with --features."
    # If w = 0 is optimal at one C then it is at all, so a larger C would only take longer.
    involved = [machine for machine in fit.machines if missed & set(machine.classes.values())]
    could_C_help = any(machine.margin_width is not None for machine in involved)
    if could_C_help and not options.standardize and column_sds.max() < _SMALL_SD:
        return "The columns vary so little that C is in effect very small. Add --standardize."
    if isinstance(options.class_weights, dict):
        return "--class-weight may favour the other rows too much. Try --class-weight balanced."
    if is_rare and options.weights is not None:  # "balanced" counts rows, so it may not help here
        return "A class with little of the total --weights is cheap to give up. Raise it with --class-weight LABEL=W."
    if is_rare and options.class_weights is None:
        advice = "Try --class-weight balanced, which finds more of it but raises more false alarms"
        if could_C_help:
            advice += ", or a larger --C"
        return f"A rare class is cheap to give up. {advice}."
    if could_C_help:
        return "C may be too small for these columns. Try larger values of --C, and compare them with --cv."
    other_model = "--kernel rbf" if options.kernel == "linear" else "another kernel"
    return f"No boundary of this shape does better, at any C. Try other features or {other_model}, with --cv."


def leaked_labels(dataset: Dataset, classes: Classes) -> list[Notice]:
    """Categories whose levels match the labels, or the classes that --positive makes of them, one to one."""
    if dataset.survey.used < _FEWEST_ROWS_FOR_LEAK:
        return []
    target = dataset.encoding.target.column
    levels = dataset.survey.levels
    class_sizes: Counter[int] = Counter()
    for label, count in levels[target].items():
        class_sizes[classes.of_label[label]] += count
    # Matching levels are equally large, so most tables need no look at their rows.
    sizes = [sorted(levels[target].values()), sorted(class_sizes.values())]
    suspects = [name for name in dataset.encoding.categories if sorted(levels[name].values()) in sizes]
    if not suspects:
        return []
    met = set().union(*dataset.map(partial(_levels_with_classes, suspects, target, classes.of_label), "Checking"))
    pair_counts = Counter(name for name, _, _ in met)
    return [
        Notice(
            "perfect_fit",
            f"Column {name} is the target {target} under other names, so the fit can read the answer from it. "
            "Unless it is known before the target is, leave it out of --features, or name it in --ignore.",
            (name,),
        )
        for name in suspects
        if pair_counts[name] == len(levels[name])
    ]


def _levels_with_classes(
    columns: list[str], target: str, class_of_label: Mapping[str, int], rows: Rows
) -> set[tuple[str, str, int]]:
    """Each column, level and class that occur together."""
    row_classes = rows.block.levels[target].recoded(class_of_label)
    met = set()
    for column in columns:
        codes, names = rows.block.levels[column]
        row_class_indices, level_indices = np.divmod(np.unique(row_classes * len(names) + codes), len(names))
        pairs = zip(level_indices.tolist(), row_class_indices.tolist(), strict=True)
        met |= {(column, names[level], row_class) for level, row_class in pairs}
    return met
