"""Signed webhooks from Celery: a task a chunk, sent with aiohttp over connections that outlive the task.

The worker imports this module. Run as a script, it queues the chunks and prints the seconds until all ended.
"""

import asyncio
import base64
import hmac
import json
import os
import secrets
import sys
import time
from functools import cache

import aiohttp
import uvloop
from celery import Celery, group

from bench import workload

CHUNK = 1000
CONNECTIONS = 100

app = Celery(broker=os.environ["BENCH_REDIS_URL"], backend=os.environ["BENCH_REDIS_URL"])
app.conf.task_acks_late = True


@cache
def _loop_and_session() -> tuple[asyncio.AbstractEventLoop, aiohttp.ClientSession]:
    async def open_session() -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(limit=CONNECTIONS)
        return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())

    loop = uvloop.new_event_loop()
    return loop, loop.run_until_complete(open_session())


async def _post(session: aiohttp.ClientSession, content: dict, user: int, url: str, secret: str) -> None:
    message_id, timestamp = f"msg_{user}", str(int(time.time()))
    body = json.dumps({"type": "notification", "timestamp": timestamp, "data": {"user": user, **content}})
    signature = hmac.digest(bytes.fromhex(secret), f"{message_id}.{timestamp}.{body}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    async with session.post(url, data=body.encode(), headers=headers, raise_for_status=True) as response:
        await response.read()


@app.task(name="send_chunk")
def send_chunk(content: dict, webhooks: list[tuple[int, str, str]]) -> int:
    loop, session = _loop_and_session()
    remaining = iter(webhooks)

    async def keep_sending() -> None:
        for webhook in remaining:
            await _post(session, content, *webhook)

    loop.run_until_complete(asyncio.gather(*(loop.create_task(keep_sending()) for _ in range(CONNECTIONS))))
    return len(webhooks)


def send_to_all(base_url: str, count: int) -> float:
    webhooks = [
        (user, base_url + workload.recipient_suffix(user), secrets.token_hex(24)) for user in range(count)
    ]
    content = workload.content("peer")
    send_chunk.delay(content, []).get(timeout=60)  # The worker's start is not timed.

    started_at = time.monotonic()
    chunks = group(send_chunk.s(content, webhooks[start : start + CHUNK]) for start in range(0, count, CHUNK))
    chunks.delay().get(interval=0.01)
    return time.monotonic() - started_at


if __name__ == "__main__":
    print(send_to_all(sys.argv[1], int(sys.argv[2])))
