"""What a result folder holds besides its store: exponents, figures, the explorer and the page."""

import importlib
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sweep.errors import InputError
from sweep.hashing import short_hash
from sweep.model.catalogue import MODELS
from sweep.model.identity.metadata import as_json
from sweep.pipeline.compute.task import build
from sweep.pipeline.report.ledger import Drawn, Ledger, changing, writing
from sweep.pipeline.report.page import explorer_line, page, unfinished_page
from sweep.pipeline.report.page_file import write_page
from sweep.pipeline.result import Result
from sweep.pipeline.store.folder import Folder
from sweep.pipeline.workflow.figures import FigureSpec
from sweep.pipeline.workflow.schema import Report

if TYPE_CHECKING:
    import xarray as xr

log = logging.getLogger(__name__)
EXPONENTS = "exponents.csv"
EXPLORER = "explore.html"
_LOADED_BYTES = 2**26  # a result up to this size is read once for all its figures


def mark_unfinished(folder: Folder, name: str) -> None:
    """Before the store changes, so that the page is true wherever the run may stop."""
    with changing(folder.path) as ledger:
        ledger.fitted_from = ledger.drawn_from = ledger.explored_from = ""
        ledger.fitted_axes, ledger.fitted_with = {}, {}
        ledger.verdicts, ledger.figures = {}, []
    write_page(folder, unfinished_page(name))


def import_ahead(*, plots: bool) -> None:
    """Most of a second of imports, which need not wait for the last cell."""
    importlib.import_module("sweep.analysis.table")
    importlib.import_module("dask.array")  # xarray loads it with its first array
    if plots:
        importlib.import_module("sweep.pipeline.report.figures")


@dataclass(frozen=True)
class Outputs:
    """Writes the files of one result, and notes in the ledger what each of them shows."""

    folder: Folder
    result: Result
    report: Report

    @cached_property
    def _state(self) -> str:
        """All that the exponents and figures depend on, once `mark_unfinished` has had its say."""
        metadata = self.result.store.metadata
        grid = {name: values.tolist() for name, values in self.result.grid.items()}
        settings = [metadata.settings_at({"features": label}) for label in grid["features"]]
        # As the store keeps them, where a selected inf is text.
        figures = [as_json(dict(spec)) for spec in self.report.figures or []]
        report = self.report.model_copy(update={"figures": self.report.figures and figures})
        return short_hash(repr((build(), settings, grid, self.result.counts.cells, report)))

    @cached_property
    def dataset(self) -> "xr.Dataset":
        ds = self.result.dataset()
        return ds.load() if ds.nbytes < _LOADED_BYTES else ds

    @cached_property
    def _fits(self) -> "xr.Dataset | None":
        """Of all the curves, for the exponents and the figures alike; None if they are too many."""
        from sweep.analysis.fit import fit_if_small

        return fit_if_small(self.dataset, self.report.fit_options())

    def write_all(self, *, plots: bool) -> None:
        # A user's model may have a new theory, which no fingerprint covers.
        if self._has_exponents() and self.result.store.metadata.model in MODELS:
            self.write_page()
            self._renew_explorer()
        else:
            self.write_exponents()
        log.info(f"Wrote {self.folder.path / EXPONENTS}")
        if plots:
            self.write_figures("png")

    def _has_exponents(self) -> bool:
        ledger = Ledger.read(self.folder.path)
        return ledger.fitted_from == self._state and ledger.is_ours(self.folder.path, EXPONENTS)

    def write_exponents(self) -> None:
        from sweep.analysis.claims import idle_claims
        from sweep.analysis.table import write_table

        options = self.report.fit_options()
        with writing(self.folder.path, EXPONENTS) as path:
            verdicts = write_table(self.dataset, options, path, self._fits)
        for claim in idle_claims(self.dataset, options):
            log.warning(f"The claim on {claim.variable} where {claim.where} covers no curve")
        stored = self.result.store.axes
        with changing(self.folder.path) as ledger:
            ledger.fitted_from, ledger.verdicts = self._state, verdicts
            ledger.fitted_with = options.model_dump()
            ledger.fitted_axes = {
                name: values.tolist()
                for name, values in self.result.grid.items()
                if len(values) < len(stored[name])
            }
            # Even in the same state, a user's model may have a new theory.
            ledger.explored_from = ""
        self.write_page()
        self._renew_explorer()

    def align_exponents(self) -> None:
        """The page shows one state, so exponents and an explorer of another follow the figures."""
        if Ledger.read(self.folder.path).fitted_from != self._state:
            self.write_exponents()
            log.info(f"Wrote {self.folder.path / EXPONENTS}, to agree with the figures")

    def write_explorer(self, chosen: Mapping[str, Any]) -> None:
        from sweep.pipeline.report.explorer import explorer

        exponents = self.folder.path / EXPONENTS if self._has_exponents() else None
        text = explorer(self.result, self.report, chosen, exponents)
        with writing(self.folder.path, EXPLORER) as path:
            path.write_text(text, encoding="utf-8")
        with changing(self.folder.path) as ledger:
            ledger.explored_from, ledger.selected = self._state, dict(chosen)
        if exponents:
            self.write_page()
        elif (self.folder.path / EXPONENTS).exists():  # the page may be that of a run under way
            log.info(f"{EXPONENTS} is edited or of another state; `sweep fit` writes it again")
        log.info(f"Wrote {self.folder.path / EXPLORER}")

    def _renew_explorer(self) -> None:
        """If the folder has one of ours, it follows exponents.csv."""
        ledger = Ledger.read(self.folder.path)
        if ledger.explored_from != self._state and ledger.is_ours(self.folder.path, EXPLORER):
            try:
                self.write_explorer(ledger.selected)
            except InputError as error:
                log.warning(f"{self.folder.path / EXPLORER} is out of date: {error}")

    def write_figures(self, suffix: str) -> None:
        from sweep.pipeline.report.figures import figures_for

        specs = figures_for(self.dataset, self.report.figures, self.report.fit_options())
        drawn = [self.draw(spec, suffix) for spec in specs]
        with changing(self.folder.path) as ledger:
            ledger.drawn_from, ledger.figures = self._state, drawn
        self.write_page()
        log.info(f"Wrote {len(specs)} figure(s) to {self.folder.path / 'figures'}")

    def draw(self, spec: FigureSpec, suffix: str) -> Drawn:
        from sweep.pipeline.report.figures import draw

        file = f"{spec.name}.{suffix}"
        fits = vars(self).get("_fits")  # if not made yet, a figure's own slice is quicker
        with writing(self.folder.path, f"figures/{file}") as path:
            verdicts = draw(self.dataset, spec, self.report.fit_options(), path, suffix, fits)
        return Drawn(name=spec.name, file=file, caption=spec.caption, verdicts=verdicts)

    def write_page(self) -> None:
        ledger, path = Ledger.read(self.folder.path), self.folder.path
        current = ledger.figures if ledger.drawn_from == self._state else []
        figures = [each for each in current if ledger.is_ours(path, f"figures/{each.file}")]
        verdicts = ledger.verdicts if self._has_exponents() else None
        text = page(self.result, self.report, figures, verdicts)
        if ledger.is_ours(path, EXPLORER):
            text += explorer_line(is_current=ledger.explored_from == self._state)
        write_page(self.folder, text)
