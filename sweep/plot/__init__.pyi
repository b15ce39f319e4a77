from .bounds import master_bounds as master_bounds
from .curves import learning_curves as learning_curves
from .forecasts import forecast as forecast
from .intervals import exponents as exponents
from .phase import phase_diagram as phase_diagram
from .ridges import ridge_curves as ridge_curves
