from . import plot as plot
from .analysis.fit import fit as fit
from .analysis.optimum import best_ridge as best_ridge
from .cells import Risk as Risk
from .cells import Status as Status
from .errors import InputError as InputError
from .errors import RunError as RunError
from .model.claims import Theory as Theory
from .model.kernel.spectrum import Spectrum as Spectrum
from .model.kernel.spectrum import spectrum as spectrum
from .model.lookup import design as design
from .model.lookup import problem as problem
from .model.lookup import rates as rates
from .model.problem import Problem as Problem
from .pipeline.merging import merge as merge
from .pipeline.result import open as open
from .pipeline.run import run as run
from .solver.arrays import risk as risk
from .theory.bounds import Bounds as Bounds
from .theory.bounds import FeatureConstants as FeatureConstants
from .theory.bounds import bounds as bounds
from .theory.bounds import feature_constants as feature_constants
from .theory.predict import predict as predict
from .theory.rates import Rates as Rates
from .typeset.exponents import table as table

__version__: str
