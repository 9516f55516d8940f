"""Bare pywebpush on uvloop: sends to every subscription, stores nothing, and prints the seconds it took."""

import json
import ssl
import sys
import time

import aiohttp
import uvloop
from py_vapid import Vapid
from pywebpush import WebPusher

from bench import browsers, workload
from bench.peers.workers import seconds_for

IN_FLIGHT = 20  # Enough to fill the core on loopback. More only add TLS handshakes.
TTL = 86_400
TIMEOUT = aiohttp.ClientTimeout(total=15)


async def send_to_all(origin: str, authority: str, count: int) -> float:
    vapid = Vapid()
    vapid.generate_keys()
    # Signed once, where `webpush_async` would sign for each push.
    headers = vapid.sign({"aud": origin, "sub": "mailto:news@example.com", "exp": int(time.time()) + 3600})
    payload = json.dumps(workload.content("peer")).encode()
    subscriptions = iter([browsers.subscription(origin, "peer", user) for user in range(count)])
    connector = aiohttp.TCPConnector(limit=IN_FLIGHT, ssl=ssl.create_default_context(cafile=authority))

    async with aiohttp.ClientSession(connector=connector) as session:

        async def keep_sending() -> None:
            for subscription in subscriptions:
                pusher = WebPusher(subscription, aiohttp_session=session)
                response = await pusher.send_async(payload, headers, ttl=TTL, timeout=TIMEOUT)
                response.raise_for_status()

        return await seconds_for(keep_sending, IN_FLIGHT)


if __name__ == "__main__":
    origin, authority, count = sys.argv[1:]
    print(uvloop.run(send_to_all(origin, authority, int(count))))
