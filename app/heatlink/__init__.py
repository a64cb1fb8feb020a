"""Live recommendations by biased heat conduction, and Boolean matrix factorization."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from heatlink.client import ApiError, AsyncClient, Client, Factorization, Unreachable

__all__ = ["ApiError", "AsyncClient", "Client", "Factorization", "Unreachable"]


def __getattr__(name: str) -> Any:
    """The client loads on first use, so that the command line starts at once."""
    if name not in __all__:
        raise AttributeError(name)
    from heatlink import client

    return getattr(client, name)
