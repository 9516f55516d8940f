"""An application that uses the cluster. It repeats a request, at any node, until one answers."""

import asyncio
import itertools
from typing import Any

import aiohttp

from chaos.nodes import KEY

_GIVES_UP_AFTER = 120


class Caller:
    def __init__(self, urls: list[str]) -> None:
        self.mishaps: list[str] = []
        self._urls = itertools.cycle(urls)
        self.session = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {KEY}"}, timeout=aiohttp.ClientTimeout(total=10)
        )

    async def call(self, method: str, path: str, **options: Any) -> Any:
        async with asyncio.timeout(_GIVES_UP_AFTER):
            while True:
                try:
                    async with self.session.request(method, next(self._urls) + path, **options) as reply:
                        if reply.ok:
                            return await reply.json()
                        if reply.status != 503:
                            self.mishaps.append(f"{method} {path} was answered: {await reply.text()}")
                        if reply.status < 500:
                            raise RuntimeError(self.mishaps[-1])
                except (aiohttp.ClientError, TimeoutError):
                    pass
                await asyncio.sleep(0.1)

    async def items(self, path: str, **query: str) -> list[Any]:
        found, query = [], {"limit": "1000"} | query
        while True:
            page = await self.call("GET", path, params=query)
            found += page["items"]
            if page["next"] is None:
                return found
            query["cursor"] = page["next"]

    async def inbox(self, user: str) -> list[tuple[str, str]]:
        return [(item["id"], item["title"]) for item in await self.items(f"/v1/users/{user}/inbox")]
