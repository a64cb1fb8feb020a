"""Who is calling: the loopback rule, the two keys, and user tokens."""

import enum
import hashlib
import hmac
import time
from dataclasses import dataclass
from functools import lru_cache

import jwt
from pydantic import SecretStr

from heatlink.datasets.live import LiveDataset
from heatlink.errors import Forbidden, Unauthorized
from heatlink.hosts import is_loopback
from heatlink.settings import Settings

_PROXY_HEADERS = {b"forwarded", b"x-forwarded-for", b"x-real-ip"}
_SET_A_KEY = "Set HEATLINK_ADMIN_KEY to serve other machines and origins."


class Role(enum.Enum):
    ADMIN = "the admin key"
    READ = "the read key"
    USER = "a user token"


@dataclass(frozen=True, slots=True)
class Caller:
    role: Role
    dataset: str | None = None
    """A token's dataset, by its random id, so that it is void in a later one of the same name."""
    user: str | None = None
    expires: float = float("inf")

    def require(self, dataset: LiveDataset | None, *users: str | None) -> None:
        """A user token reaches only its own dataset and user."""
        if self.role is Role.USER:
            if dataset is None or dataset.id != self.dataset:
                raise Forbidden("This token is for another dataset.")
            if any(user not in (None, self.user) for user in users):
                raise Forbidden("This token is for another user.")


ADMIN, READER = Caller(Role.ADMIN), Caller(Role.READ)


@lru_cache(maxsize=256)
def _names_loopback(host_header: bytes) -> bool:
    host, colon, port = host_header.decode("latin-1").rpartition(":")
    return is_loopback(host if colon and port.isdigit() else host + colon + port)


class Access:
    def __init__(self, settings: Settings) -> None:
        self._admin_key, self._read_key = _bytes(settings.admin_key), _bytes(settings.read_key)
        # A slow derivation, so that a token is of little help in guessing the key.
        self._signing_key = hashlib.scrypt(self._admin_key, salt=b"heatlink", n=1 << 14, r=8, p=1)
        self._verify = lru_cache(maxsize=4096)(self._decode)

    def check_locality(self, headers: dict[bytes, bytes], client: tuple[str, int] | None) -> None:
        """With no key, refuse other machines, and web pages that a local browser has open."""
        if self._admin_key:
            return
        host = headers.get(b"host", b"")
        if not (client and is_loopback(client[0]) and _PROXY_HEADERS.isdisjoint(headers)):
            raise Forbidden(
                f"With no key, only direct calls from this machine are served. {_SET_A_KEY}"
            )
        if not _names_loopback(host):
            raise Forbidden(f"With no key, the Host must be localhost or 127.0.0.1. {_SET_A_KEY}")
        if b"origin" in headers and headers[b"origin"] != b"http://" + host:
            raise Forbidden(f"With no key, calls from another Origin are refused. {_SET_A_KEY}")

    def identify(self, authorization: bytes | None) -> Caller:
        if authorization is None:
            if self._admin_key:
                raise Unauthorized("Send a key or user token as 'Authorization: Bearer <key>'.")
            return ADMIN
        scheme, _, secret = authorization.partition(b" ")
        secret = secret.strip()
        if scheme.lower() == b"bearer":
            for key, caller in ((self._admin_key, ADMIN), (self._read_key, READER)):
                if key and hmac.compare_digest(secret, key):
                    return caller
            if holder := self._verify(secret):
                if holder.expires <= time.time():
                    raise Unauthorized("The user token has expired. Get a new one.")
                return holder
        if self._admin_key:
            raise Unauthorized("The key or user token is not valid.")
        return ADMIN

    def issue(self, dataset: LiveDataset, user: str, expires: int) -> str:
        return jwt.encode({"dataset": dataset.id, "sub": user, "exp": expires}, self._signing_key)

    def _decode(self, token: bytes) -> Caller | None:
        try:
            # Expiry is checked on each use, since this result is cached.
            claims = jwt.decode(token, self._signing_key, ["HS256"], {"verify_exp": False})
        except jwt.InvalidTokenError:
            return None
        return Caller(Role.USER, claims["dataset"], claims["sub"], claims["exp"])


def _bytes(key: SecretStr | None) -> bytes:
    return b"" if key is None else key.get_secret_value().encode()
