"""What a report says of a logistic or Poisson regression, where it differs from least squares."""

from normfit.errors import counted
from normfit.fit.results import RegressionResult
from normfit.report.text import number

_OVERDISPERSED = 2  # residual deviance for each degree of freedom; a Poisson variance gives about 1


def linked_target(result: RegressionResult) -> str:
    """The left side of the equation."""
    if result.family == "binomial":
        return f"logit P({result.target}={result.positive})"
    return f"log E[{result.target}]" if result.family == "poisson" else result.target


def family_facts(result: RegressionResult) -> list[tuple[str, str]]:
    deviance = number(result.deviance)
    if result.residual_df is not None:
        deviance += f" on {counted(result.residual_df, 'degree')} of freedom"
    facts = [("Deviance", deviance), ("Null deviance", number(result.null_deviance))]
    if result.family == "poisson" and result.errors == "classical" and result.deviance and result.residual_df:
        dispersion = result.deviance / result.residual_df
        if dispersion > _OVERDISPERSED:
            facts.append(("Overdispersed", f"deviance / df is {number(dispersion, 3)}, not near 1; use --robust"))
    return facts


def family_advice(result: RegressionResult) -> list[tuple[str, str]]:
    """For least squares on a target of two values."""
    if result.dataset is None or result.target not in result.dataset.survey.two_valued():
        return []
    lowest, highest = result.dataset.survey.ranges()[result.target]
    if lowest == highest or result.rows["used"] <= 2:
        return []
    return [("Two outcomes", "--family binomial fits their probability")]
