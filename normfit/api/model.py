"""Using a model: predicting and saving."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from normfit.api.running import engine_for
from normfit.errors import InputError
from normfit.fit.predict import Prediction
from normfit.fit.results import Result
from normfit.model.models import Model
from normfit.options import Names, PredictOptions, ReadOptions
from normfit.output import FilePath, atomic_file, check_destination
from normfit.table.block import Levels
from normfit.table.formats import Data


class ModelMethods:
    if TYPE_CHECKING:

        @property
        def model(self) -> Model: ...

    def predict(
        self,
        data: Data,
        *,
        keep: Names | None = None,
        interval: bool = False,
        read: ReadOptions | None = None,
        threads: int | None = None,
    ) -> pd.DataFrame:
        """A row for each row of `data`, as `normfit predict` writes them; `attrs` holds the metrics and warnings."""

        def plain(column: Any) -> Any:
            return column.spelt(str, None) if isinstance(column, Levels) else column

        options = PredictOptions(keep=keep, interval=interval, read=read, threads=threads)
        with engine_for(options) as engine:
            prediction = Prediction(self.model, data, options, engine)
            blocks = prediction.blocks()
            parts = [pd.DataFrame({name: plain(column) for name, column in block.items()}) for block in blocks]
        frame = pd.concat(parts, ignore_index=True)
        frame.attrs.update(prediction.summary().items())
        return frame

    def save(self, path: FilePath) -> None:
        from normfit.model.saved import dump_model

        check_destination(path, self.model.inputs)
        with atomic_file(path) as stream:
            stream.write(dump_model(self.model))


class ResultMethods(Result, ModelMethods):
    def save(self, path: FilePath) -> None:
        """Raises InputError if the fit did not converge, since a saved model carries no warning."""
        if not self.converged:
            reasons = " ".join(notice.message for notice in self.warnings if notice.code == "not_converged")
            raise InputError(f"The model was not saved. {reasons}")
        super().save(path)

    def plot(self, path: FilePath) -> None:
        """Draw the fit as a PNG, SVG or PDF picture."""
        from normfit.report.plot import write_plot

        with engine_for(PredictOptions()):
            write_plot(self, path)


@dataclass(frozen=True, repr=False)
class SavedModel(ModelMethods):
    model: Model


def load_model(path: FilePath) -> SavedModel:
    """Open a model that `--save` or `save` wrote."""
    from normfit.model.saved import read_model

    return SavedModel(read_model(path))
