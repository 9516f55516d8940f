"""Guarded TCP connections, for protocols other than HTTP."""

import asyncio
import socket

from tidings.net.guard import Guard


class NotPublic(Exception):
    """The guard refuses every address of the host."""


async def connect(host: str, port: int, guard: Guard) -> socket.socket:
    """Connects to the very address that was checked, so a second lookup cannot give another."""
    loop = asyncio.get_running_loop()
    failure: Exception = NotPublic()
    for family, kind, protocol, _, address in await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        if guard.permits(str(address[0])):
            try:
                return await _open(socket.socket(family, kind, protocol), address)
            except OSError as error:
                failure = error
    raise failure


async def _open(opened: socket.socket, address: tuple[object, ...]) -> socket.socket:
    try:
        opened.setblocking(False)
        await asyncio.get_running_loop().sock_connect(opened, address)
    except BaseException:
        opened.close()
        raise
    return opened
