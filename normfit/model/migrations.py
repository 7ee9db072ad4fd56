"""From the plain JSON of each released format to that of the next, so that schema.py need know only the last."""

from collections.abc import Callable
from typing import Any

Document = dict[str, Any]

# Format 1 gave every cell of a category a level, as it was spelt, or by its value in a column of numbers.
_ROLES_OF_1 = {
    "number": ("number", "exact"),
    "date": ("date", "exact"),
    "level": ("category with blank", "exact"),
    "numbered level": ("category with blank", "number"),
    "label": ("category", "exact"),
    "numbered label": ("numbered label", "exact"),
}


def _from_1(document: Document) -> Document:
    encoding = document["encoding"]
    missing = [word.strip() for entry in encoding["missing"] for word in entry.split(",")]
    columns = {}
    for name, column in encoding["columns"].items():
        role, matching = _ROLES_OF_1[column["role"]]
        columns[name] = {
            "role": role,
            "unit": column["unit"],
            "scaled": False,
            "missing": [],
            "not_missing": missing if role == "category with blank" else [],
            "matching": matching,
            "posix_years": True,
        }
    return document | {"encoding": encoding | {"columns": columns, "missing": missing}}


MIGRATIONS: dict[int, Callable[[Document], Document]] = {1: _from_1}
