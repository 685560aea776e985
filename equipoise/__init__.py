"""Causal effect estimation with propensity scores."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from api_schemas.errors import EquipoiseError

if TYPE_CHECKING:
    from equipoise.api import Estimate, estimate

__version__ = "0.1.0"
__all__ = ["EquipoiseError", "Estimate", "__version__", "estimate"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that importing a light submodule does not load every library."""
    if name in __all__:
        return getattr(import_module("equipoise.api"), name)
    raise AttributeError(f"module 'equipoise' has no attribute {name!r}")
