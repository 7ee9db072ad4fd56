"""What every call shares: its keywords are the fields of an options class, and its passes need an engine."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from normfit.engine.passes import Engine
from normfit.options.fitting import JobOptions
from normfit.parallel import using_threads
from normfit.table.formats import Data

Keywords = ParamSpec("Keywords")
Options = TypeVar("Options")
Outcome = TypeVar("Outcome")


@contextmanager
def engine_for(options: JobOptions) -> Iterator[Engine]:
    with using_threads(options.threads):
        yield Engine(options.threads, options.progress)


def with_keywords(
    options_class: Callable[Keywords, Options], run: Callable[[Data, Options], Outcome], name: str
) -> Callable[Concatenate[Data, Keywords], Outcome]:
    def fit(data: Data, *arguments: Keywords.args, **keywords: Keywords.kwargs) -> Outcome:
        return run(data, options_class(*arguments, **keywords))

    data = inspect.Parameter("data", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    keywords = inspect.signature(options_class).parameters.values()
    plain: list[Any] = [keyword.replace(annotation=keyword.empty) for keyword in keywords]
    vars(fit)["__signature__"] = inspect.Signature([data, *plain])
    fit.__name__ = fit.__qualname__ = name
    fit.__module__ = run.__module__
    fit.__doc__ = run.__doc__
    return cast("Callable[Concatenate[Data, Keywords], Outcome]", fit)
