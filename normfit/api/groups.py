"""The result of either fit under `by`."""

from normfit.api.model import ResultMethods
from normfit.fit import groups


class GroupedResult(groups.GroupedResult, ResultMethods):
    """Its attributes are the fields of `--by --json`. Each of `groups` has its `key`, and a result's fields."""
