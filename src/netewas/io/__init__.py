"""Readers for each kind of input file."""

import lazy_loader

# __init__.pyi lists the public names. The command imports this package before it needs pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
