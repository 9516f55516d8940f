"""Hashes passwords with argon2id, away from the event loop."""

import asyncio
import base64
import unicodedata
from concurrent.futures import ThreadPoolExecutor

from tidings.errors import RateLimited
from tidings.signing import Signer

# OWASP's first choice. One at a time, so that a flood takes 19 MB and one core at most.
_MEMORY_KB, _PASSES = 19 * 1024, 2
_MOST_WAITING = 100


class Hasher:
    def __init__(self, signer: Signer) -> None:
        self._signer = signer
        self._thread = ThreadPoolExecutor(1, "passwords")
        self._waiting = 0

    async def hash(self, password: str, app: int, address: str, like: str | None) -> str:
        """With the salt and the costs of the hash `like`, or else with those for a new account there."""
        if self._waiting >= _MOST_WAITING:
            raise RateLimited("Too many passwords are being checked. Try again in 2 s.", retry_after=2)
        # Not random, so that two who register an address at the same moment get the same.
        salt = self._signer.digest("password salt", f"{app} {address}".encode())[:16]
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, _hash, password, salt, like)
        finally:
            self._waiting -= 1

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)


def _hash(password: str, salt: bytes, like: str | None) -> str:
    import argon2  # Most installs have no accounts.

    hasher = argon2.PasswordHasher(time_cost=_PASSES, memory_cost=_MEMORY_KB, parallelism=1)
    if like:
        hasher = argon2.PasswordHasher.from_parameters(argon2.extract_parameters(like))
        salt = base64.b64decode(like.split("$")[-2] + "==")
    # Keyboards differ in how they compose the same letter.
    return hasher.hash(unicodedata.normalize("NFKC", password), salt=salt)
