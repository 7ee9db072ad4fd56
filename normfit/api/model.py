"""Using a model: predicting and saving."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from normfit.api.display import Display
from normfit.api.frames import as_frame, as_rows, index_of, label_reader, weights_table, with_index
from normfit.api.running import engine_for
from normfit.errors import InputError
from normfit.fit.predict import Prediction
from normfit.fit.results import Result
from normfit.model.models import Model
from normfit.options import Names, PredictOptions, ReadOptions
from normfit.output import FilePath, atomic_file, check_destination
from normfit.table.formats import Data

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
        threshold: float | None = None,
        read: ReadOptions | None = None,
        threads: int | None = None,
    ) -> pd.DataFrame:
        """A row for each row of `data`, as `normfit predict` writes them; `attrs` holds the metrics and warnings.

        A DataFrame's index is kept, and a dict of single values is one row.
        """
        data = as_rows(data)
        options = PredictOptions(keep=keep, interval=interval, threshold=threshold, read=read, threads=threads)
        with engine_for(options) as engine:
            prediction = Prediction(self.model, data, options, engine)
            frame = with_index(as_frame(prediction.blocks(), label_reader(self.model)), index_of(data))
        frame.attrs.update(prediction.summary().items())
        return frame

    def save(self, path: FilePath) -> None:
        from normfit.model.dumping import dump_model

        check_destination(path, self.model.inputs)
        with atomic_file(path) as stream:
            stream.write(dump_model(self.model))


class ResultMethods(Display, Result, ModelMethods):
    @property
    def table(self) -> pd.DataFrame:
        """The weights, with whatever inference the fit has."""
        return weights_table(self.to_dict())

    def save(self, path: FilePath) -> None:
        """Raises InputError if the fit did not converge, since predict would give no warning of it."""
        if not self.converged:
            reasons = " ".join(notice.message for notice in self.warnings if notice.code == "not_converged")
            raise InputError(f"The model was not saved. {reasons}")
        from normfit.fit.record import with_record

        SavedModel(with_record(self)).save(path)

    def plot(self, path: FilePath | None = None) -> "Figure | None":
        """Draw the fit as a PNG, SVG or PDF picture; or without a path, return matplotlib's figure."""
        from normfit.report.plot import figure_of, write_plot

        with engine_for(PredictOptions()):
            if path is None:
                return figure_of(self)
            write_plot(self, path)
        return None


@dataclass(frozen=True, repr=False)
class SavedModel(ModelMethods):
    model: Model


def load_model(path: FilePath) -> SavedModel:
    """Open a model that `--save` or `save` wrote."""
    from normfit.model.saved import read_model

    return SavedModel(read_model(path))
