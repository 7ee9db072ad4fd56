"""What a logistic or Poisson regression adds to a saved model."""

from normfit.model import schema
from normfit.model.glm import GlmModel, PureLevel
from normfit.model.models import RegressionModel
from normfit.regression.families import FAMILIES


def dump_glm(model: GlmModel) -> schema.Glm:
    return schema.Glm(
        family="binomial" if model.classes else "poisson",
        classes=model.classes,
        class_of_label=dict(model.class_of_label),
        pure_levels=list(model.pure_levels),
    )


def load_glm(saved: schema.Glm, linear: RegressionModel) -> GlmModel:
    """Raises ValueError if the parts do not agree."""
    encoding = linear.encoding
    role = encoding.columns[encoding.target.column].role
    pure_levels = tuple(PureLevel(*entry) for entry in saved.pure_levels)
    if saved.family == "binomial":
        has_labels = role in ("category", "category with blank", "numbered label")
        is_sound = has_labels and len(saved.classes) == 2 and set(saved.class_of_label.values()) == {0, 1}
    else:
        is_sound = role == "number" and not (saved.classes or saved.class_of_label)
    known = {(name, level) for name in encoding.categories for level in encoding.levels[name]}
    if not is_sound or encoding.subtracts_offset or any((pure.column, pure.level) not in known for pure in pure_levels):
        raise ValueError
    return GlmModel(
        encoding,
        linear.coefficients,
        weights_column=linear.weights_column,
        null_space=linear.null_space,
        family=FAMILIES[saved.family],
        classes=saved.classes,
        class_of_label=saved.class_of_label,
        pure_levels=pure_levels,
    )
