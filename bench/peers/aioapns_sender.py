"""Bare aioapns on uvloop: sends to every token, stores nothing, and prints the seconds it took."""

import ssl
import sys
from pathlib import Path

import uvloop
from aioapns import APNs, NotificationRequest, PushType
from aioapns.connection import APNsTLSClientProtocol

from bench import workload
from bench.peers.workers import seconds_for

IN_FLIGHT = 100


async def send_to_all(port: int, authority: str, key: str, devices: int) -> float:
    class LoopbackProtocol(APNsTLSClientProtocol):
        APNS_SERVER = "127.0.0.1"
        APNS_PORT = port

    trust = ssl.create_default_context(cafile=authority)
    trust.set_alpn_protocols(["h2"])
    client = APNs(
        key=key,
        key_id=workload.APNS_KEY_ID,
        team_id=workload.APNS_TEAM_ID,
        topic=workload.APNS_TOPIC,
        ssl_context=trust,
    )
    client.pool.protocol_class = LoopbackProtocol  # aioapns has no setting for the endpoint.

    content = workload.content("peer")
    message = {"aps": {"alert": {"title": content["title"], "body": content["body"]}}, "url": content["url"]}
    tokens = iter([workload.apns_token(user) for user in range(devices)])

    async def keep_sending() -> None:
        for token in tokens:
            request = NotificationRequest(token, message, push_type=PushType.ALERT)
            result = await client.send_notification(request)
            if not result.is_successful:
                raise RuntimeError(f"A push was answered with {result.status}")

    return await seconds_for(keep_sending, IN_FLIGHT)


if __name__ == "__main__":
    port, authority, key_file, devices = sys.argv[1:]
    print(uvloop.run(send_to_all(int(port), authority, Path(key_file).read_text(), int(devices))))
