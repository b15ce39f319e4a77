"""Exact learning curves of kernel ridge regression. Start with `help(sweep.run)`."""

import lazy_loader

__version__ = "0.2.0"

# The public names are those of __init__.pyi. Each is loaded on first use, which keeps
# `import sweep` and `sweep --help` instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("open")  # `from sweep import *` must not hide Python's own
