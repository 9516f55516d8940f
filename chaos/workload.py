"""The audience, and what is sent to it in each round."""

import asyncio
import itertools
import json
from collections.abc import Coroutine
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any

from chaos.caller import Caller
from chaos.evidence import CAP, CONCURRENCY, Device, Evidence, Send

_BOTH = ["inbox", "webhook"]
_MANNERS = {"takes": 90, "slow": 6, "flaky": 3, "refuses": 1}
_CHATTERS = 60


class Workload:
    def __init__(self, evidence: Evidence, random: Random, users: int) -> None:
        self._evidence, self._random = evidence, random
        self._users = [f"u{number}" for number in range(users)]
        self._numbers = itertools.count()
        # Everyone's posts are merged on read. A third's are written, and are still campaigns.
        self._topics = {"everyone": self._users}
        self._topics |= {f"third-{n}": self._users[n::3] for n in range(3)}
        self._topics |= {f"club-{n}": random.sample(self._users, users // 25) for n in range(10)}
        self._chatters = random.sample(self._users, _CHATTERS)
        for user in self._users:
            manners = random.choices([*_MANNERS], [*_MANNERS.values()], k=2 if random.random() < 0.1 else 1)
            evidence.devices[user] = [Device(f"{user}-{n}", manner) for n, manner in enumerate(manners)]
        self._digesters = [u for u in self._users if evidence.devices[u][0].manner != "refuses"][:100]
        self.deliveries = 0
        self.webhooks = 0

    def settings(self) -> dict[str, dict[str, object]]:
        users = len(self._users)
        return {
            "network": {"allow": ["127.0.0.1/32"], "public": False},
            "retry": {"base_delay": 0.2},
            "fanout": {
                "merge_on_read_above": users // 2,
                "campaign_above": users // 4,
                "shard_size": users // 8,
            },
            "limits": {"per_user": "2/second"},
            "limits.categories.capped": {"per_user": f"{CAP}/day", "over_limit": "drop"},
            "providers.webhook": {"type": "webhook", "concurrency": CONCURRENCY},
            "providers.chat": {"type": "chat", "concurrency": CONCURRENCY, "rate": 500},
        }

    async def load(self, caller: Caller, origins: list[str]) -> None:
        self._caller = caller
        records = {user: {"id": user, "topics": [], "devices": []} for user in self._users}
        for topic, members in self._topics.items():
            for user in members:
                records[user]["topics"].append(topic)
        for user, devices in self._evidence.devices.items():
            for name, manner in devices:
                url = f"{self._random.choice(origins)}/{manner}/{name}"
                records[user]["devices"].append({"platform": "webhook", "url": url})
        for user in self._chatters:
            chat = {"platform": "chat", "service": "ntfy", "url": f"{origins[0]}/{user}"}
            records[user]["devices"].append(chat)
        lines = "\n".join(map(json.dumps, records.values()))
        headers = {"Content-Type": "application/x-ndjson"}
        if errors := (await caller.call("POST", "/v1/users/import", data=lines, headers=headers))["errors"]:
            raise RuntimeError(errors)

    def round(self, until: int) -> list[Coroutine[Any, Any, None]]:
        """Calls to make side by side, which bring the deliveries asked for up to `until`."""
        random = self._random
        calls = [self._glimpse(user, random.random()) for user in random.sample(self._users[:50], 5)]
        for _ in range(20):
            single = self._plan(
                users=[random.choice(self._users)], priority=random.choice(["high", "normal"])
            )
            calls.append(self._send(*single, after=random.random(), times=random.choice([1, 1, 2])))
        calls.append(self._batch([self._plan(users=random.sample(self._users, 3)) for _ in range(10)]))
        gathered, digest = random.sample(self._digesters, 5), {"key": str(next(self._numbers)), "window": 0.5}
        for _ in range(4):
            member = self._plan("digest", users=gathered, digest=digest)
            calls.append(self._send(*member, after=random.random()))
        talkers = random.sample(self._chatters, 4)
        for kind in ("plain", "plain", "plain", "capped", "capped", "capped"):
            category = {"category": kind} if kind == "capped" else {}
            calls.append(self._send(*self._plan(kind, ["chat"], users=talkers, **category)))
        soon = (datetime.now(UTC) + timedelta(seconds=2)).isoformat()
        calls.append(self._send(*self._plan(users=random.sample(self._users, 10), send_at=soon)))
        while self.deliveries < until:
            calls.append(self._to_topics())
        return calls

    def _to_topics(self) -> Coroutine[Any, Any, None]:
        random = self._random
        third, clubs = f"third-{random.randrange(3)}", [f"club-{n}" for n in random.sample(range(10), 2)]
        topics = random.choice([["everyone"], [third], [third], [third, clubs[0]], clubs, clubs[:1]])
        steps = random.choice([[], [], [], [], [], ["pause", "resume"], ["pause", "resume"], ["cancel"]])
        steps = ["pause", "cancel"] if steps == ["cancel"] and random.random() < 0.3 else steps
        kind = "cancelled" if "cancel" in steps else "plain"
        # Until an audience has been gone through, someone in two of its topics counts twice.
        topics = topics[:1] if kind == "cancelled" else topics
        planned = self._plan(kind, topics=topics, priority=random.choice(["normal", "normal", "low"]))
        return self._steer(*planned, [(random.random(), step) for step in steps])

    def _plan(
        self, kind: str = "plain", channels: list[str] = _BOTH, *, users=(), topics=(), **fields: Any
    ) -> tuple[Send, dict[str, Any]]:
        audience = sorted({*users, *(user for topic in topics for user in self._topics[topic])})
        send = Send(f"{kind}-{next(self._numbers)}", audience, channels, kind)
        self._evidence.sends.append(send)
        if kind != "cancelled":
            self.deliveries += len(audience) * len(channels)
            self.webhooks += len(audience)
        body = {"to": {"users": users, "topics": topics}, "channels": channels}
        return send, body | {"title": send.key, "idempotency_key": send.key} | fields

    async def _send(self, send: Send, body: dict[str, Any], after: float = 0, times: int = 1) -> None:
        await asyncio.sleep(after)
        calls = (self._caller.call("POST", "/v1/notifications", json=body) for _ in range(times))
        send.answers += [answer["id"] for answer in await asyncio.gather(*calls)]

    async def _batch(self, planned: list[tuple[Send, dict[str, Any]]]) -> None:
        items = [body for _, body in planned]
        answer = await self._caller.call("POST", "/v1/notifications/batch", json={"items": items})
        for (send, _), item in zip(planned, answer["items"], strict=True):
            send.answers.append(item["id"])

    async def _steer(self, send: Send, body: dict[str, Any], steps: list[tuple[float, str]]) -> None:
        await self._send(send, body)
        for wait, step in steps:
            await asyncio.sleep(wait)
            await self._caller.call("POST", f"/v1/notifications/{send.answers[0]}/{step}")

    async def _glimpse(self, user: str, after: float) -> None:
        await asyncio.sleep(after)
        self._evidence.glimpses.append((user, await self._caller.inbox(user)))
