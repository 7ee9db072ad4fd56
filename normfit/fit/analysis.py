"""What the options ask to know of a regression, once it is fitted."""

from dataclasses import replace

from normfit.errors import Notice
from normfit.fit.diagnostics import diagnostics
from normfit.fit.regression_fit import Fit
from normfit.fit.steps import steps
from normfit.options import RegressionOptions
from normfit.regression.influence import Influence


def analysed(fit: Fit, options: RegressionOptions) -> Fit:
    """For a fit of any kind. The options have already refused what its kind cannot give."""
    extras, notices = dict(fit.extras), list(fit.notices)
    if fit.inference.was_indefinite:
        message = (
            "The two-way covariance was not positive semi-definite, so its negative eigenvalues were set to 0, and "
            "the errors are rough. This happens with few groups, or a weight for each: try --cluster with one column."
        )
        notices.append(Notice("indefinite_covariance", message, fit.dataset.plan.clusters))
    if options.steps:
        extras["steps"] = steps(fit, standardize=options.standardize)
    if fit.solution and not fit.solution.is_penalised:
        extras["influence"] = Influence.of(fit.solution)
    if options.diagnose:
        extras["diagnostics"] = diagnostics(fit, extras["influence"])
    needs_anova = options.anova and "anova" not in extras
    if needs_anova or options.hypotheses:
        from normfit.fit.term_tests import Tester

        tester = Tester.of(fit, options)
        if needs_anova:
            extras["anova"], untested = tester.anova()
            notices += untested
        if options.hypotheses:
            extras["hypotheses"], untested = tester.hypotheses()
            notices += untested
    return replace(fit, extras=extras, notices=notices)
