"""The Python client. It loads neither Numba nor the server."""

from heatlink.client.calls import AsyncClient, Client
from heatlink.client.data import Factorization
from heatlink.client.flows import ApiError, Unreachable

__all__ = ["ApiError", "AsyncClient", "Client", "Factorization", "Unreachable"]
