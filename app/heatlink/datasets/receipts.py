"""A `list_id` is a signed receipt. It holds all that a conversion needs, so no list is stored."""

import base64
import hashlib
import hmac
import random
import struct
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array

ANONYMOUS = 0
VALID_DAYS = 30
_HEAD = struct.Struct("<?BHI8s")
"""Whether the list has a user, its variant, day and run, and a random number. So every id begins
with a letter, and no spreadsheet takes it for a formula."""
_SIGNATURE_BYTES = 12


class Seat(NamedTuple):
    """Where one user's lists from one placement are counted."""

    run: int
    variant: int
    person: int


class Signer:
    def __init__(self, secret: str) -> None:
        self._people = hashlib.blake2b(key=secret.encode(), person=b"person", digest_size=8)
        self._lists = hashlib.blake2b(key=secret.encode(), digest_size=_SIGNATURE_BYTES)

    def person(self, user: str | None) -> int:
        """The number under which a user is counted. It does not give their id away."""
        if user is None:
            return ANONYMOUS
        digest = self._people.copy()
        digest.update(user.encode())
        return int.from_bytes(digest.digest()) >> 1

    def list_id(self, seat: Seat, day: int, items: Array) -> str:
        """`items` are keys, as int32."""
        run, variant, person = seat
        body = (
            _HEAD.pack(person != ANONYMOUS, variant, day, run, random.randbytes(8))
            + items.tobytes()
        )
        return base64.urlsafe_b64encode(body + self._signature(body, person)).decode().rstrip("=")

    def conversion(
        self, via: str, user: str, item: int, today: int
    ) -> tuple[Seat, int, int] | None:
        """The list's seat and day, and a number that is the same whenever this conversion is sent.

        None unless `via` names a recent list that held the item, for this user or for nobody.
        """
        try:
            signed = base64.urlsafe_b64decode(via + "==")
            has_user, variant, day, run, number = _HEAD.unpack_from(signed)
        except ValueError, struct.error:
            return None
        body, signature = signed[:-_SIGNATURE_BYTES], signed[-_SIGNATURE_BYTES:]
        person = self.person(user if has_user else None)
        if not hmac.compare_digest(signature, self._signature(body, person)):
            return None
        if today - day > VALID_DAYS or item not in np.frombuffer(body[_HEAD.size :], np.int32):
            return None
        return Seat(run, variant, person), day, (int.from_bytes(number) >> 2 ^ item) + 1

    def _signature(self, body: bytes, person: int) -> bytes:
        digest = self._lists.copy()
        digest.update(body + person.to_bytes(8))
        return digest.digest()
