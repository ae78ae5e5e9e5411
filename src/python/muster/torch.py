"""muster's store for PyTorch. Importing this module also registers init_method="muster://"."""

from ._rendezvous import register
from ._store import Store

__all__ = ["Store"]

register()
