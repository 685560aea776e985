"""Causal effect estimation with propensity scores."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from api_schemas.errors import EquipoiseError

if TYPE_CHECKING:
    from equipoise.frames import Estimate, estimate

__all__ = ["EquipoiseError", "Estimate", "estimate"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that importing a light submodule does not load every library."""
    if name in __all__:
        return getattr(import_module("equipoise.frames"), name)
    raise AttributeError(f"module 'equipoise' has no attribute {name!r}")
