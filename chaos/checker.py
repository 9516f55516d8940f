"""Compares what was answered with what the receiver saw and the inboxes hold. It knows only the evidence."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from chaos.evidence import CAP, CONCURRENCY, Arrival, Evidence, Send

# What one fault may repeat, for each process that it hits. docs/cluster.md derives it.
BOUND = 6 * CONCURRENCY + 8200
# A request that was on its way when a fault ended still arrives, and the victim has yet to learn of its loss.
_AFTERMATH = 5


@dataclass
class Verdict:
    deliveries: int = 0
    inbox_items: int = 0
    requests: int = 0
    repeats: int = 0
    most_repeats_in_a_fault: int = 0
    # By kind, what went wrong.
    problems: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


def check(evidence: Evidence) -> Verdict:
    return _Checker(evidence).verdict


class _Checker:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.verdict = evidence, Verdict(requests=len(evidence.arrivals))
        self.problems = self.verdict.problems
        self.ids = {send.key: send.answers[0] for send in evidence.sends}
        self.digests: set[str] = set()
        self.charged: Counter[tuple[int, int]] = Counter()
        # By title and user: the inboxes' items, and what arrived, alone or in a digest.
        self.holders: dict[str, set[str]] = defaultdict(set)
        self.seen: dict[str, dict[str, list[Arrival]]] = defaultdict(lambda: defaultdict(list))
        for mishap in evidence.mishaps:
            self.problems["mishap"].append(mishap)
        self._read_inboxes()
        self._read_arrivals()
        for send in evidence.sends:
            self._judge(send)
        self._judge_cap()
        self._judge_repeats()
        for stray in evidence.notifications.keys() - self.ids.values() - self.digests:
            self.problems["never asked for"].append(f"notification {stray}")

    def _read_inboxes(self) -> None:
        for user, items in self.evidence.inboxes.items():
            self.verdict.inbox_items += len(items)
            for number, title in items:
                if self.ids.get(title) != number:
                    self.problems["never asked for"].append(f"{title} ({number}) in {user}'s inbox")
                if user in self.holders[title]:
                    self.problems["twice in an inbox"].append(f"{title} for {user}")
                self.holders[title].add(user)
        for user, items in self.evidence.glimpses:
            if items and self.evidence.inboxes[user][-len(items) :] != items:
                self.problems["inbox order"].append(f"{user}'s earlier {len(items)} items have changed")

    def _read_arrivals(self) -> None:
        for arrival in self.evidence.arrivals:
            if arrival.members:
                self.digests.add(arrival.notification)
            elif arrival.title not in self.ids or arrival.notification not in ("", self.ids[arrival.title]):
                self.problems["never asked for"].append(f"{arrival.title} at {arrival.device}")
            for title in arrival.members or (arrival.title,):
                self.seen[title][arrival.user].append(arrival)

    def _judge(self, send: Send) -> None:
        self.verdict.deliveries += len(send.audience) * len(send.channels)
        if len(set(send.answers)) > 1:
            self.problems["idempotency"].append(f"{send.key} was answered with {send.answers}")
        said = self.evidence.notifications.get(send.answers[0])
        if said is None:
            self.problems["lost"].append(f"{send.key} is not stored")
            return
        if not said["finished_at"]:
            self.problems["unfinished"].append(f"{send.key} is {said['state']}: {said['counts']}")
        for user in (self.holders[send.key] | self.seen[send.key].keys()) - set(send.audience):
            self.problems["never asked for"].append(f"{send.key} for {user}")
        judges = {"inbox": self._inbox, "webhook": self._webhook, "chat": self._chat}
        expected = {channel: dict(+judges[channel](send)) for channel in send.channels}
        if said["counts"] != expected:
            self.problems["counts"].append(f"{send.key} says {said['counts']}, and should say {expected}")

    def _inbox(self, send: Send) -> Counter[str]:
        missing = set(send.audience) - self.holders[send.key]
        if send.kind != "cancelled":
            self._lose(send, "inbox", missing)
        return Counter(delivered=len(send.audience) - len(missing), cancelled=len(missing))

    def _webhook(self, send: Send) -> Counter[str]:
        counts: Counter[str] = Counter()
        missing, seen = [], self.seen[send.key]
        for user in send.audience:
            willing = {device.name for device in self.evidence.devices[user] if device.manner != "refuses"}
            arrivals = seen.get(user, [])
            if len({(arrival.notification, arrival.delivery) for arrival in arrivals}) > 1:
                self.problems["under two ids"].append(f"{send.key} for {user}")
            if send.kind == "cancelled":
                counts[self._after_cancel(send, user, arrivals)] += 1
                continue
            missing += willing - {arrival.device for arrival in arrivals}
            if arrivals:
                counts["suppressed" if arrivals[0].members else "dispatched"] += 1
            else:
                counts["exhausted"] += not willing
        self._lose(send, "webhook", missing)
        return counts

    def _after_cancel(self, send: Send, user: str, arrivals: list[Arrival]) -> str:
        """A worker that died before it recorded a send leaves that to be cancelled, though it went."""
        status = self.evidence.statuses[send.answers[0]].get((user, "webhook"), "missing")
        if status == "dispatched" and not arrivals:
            self._lose(send, "webhook", [user])
        elif status != "dispatched" and not all(map(self._excuse, arrivals)):
            self.problems["counts"].append(f"{send.key} reached {user}, and is said to be {status}")
        return status

    def _chat(self, send: Send) -> Counter[str]:
        missing = set(send.audience) - self.seen[send.key].keys()
        if send.kind != "capped":
            self._lose(send, "chat", missing)
        return Counter(dispatched=len(send.audience) - len(missing), suppressed=len(missing))

    def _lose(self, send: Send, channel: str, whom: list[str] | set[str]) -> None:
        if whom:
            self.problems["lost"] += [f"{send.key} by {channel} to {each}" for each in whom]

    def _judge_cap(self) -> None:
        capped = [send for send in self.evidence.sends if send.kind == "capped"]
        reached = Counter(user for send in capped for user in self.seen[send.key])
        for user, sent in Counter(user for send in capped for user in send.audience).items():
            if reached[user] != min(sent, CAP):
                self.problems["limit"].append(f"{user} got {reached[user]} of {sent}, with a cap of {CAP}")

    def _judge_repeats(self) -> None:
        """Of the copies that a device got, all but one must be from a process that a fault then hit."""
        copies: dict[tuple[str, str, str], list[Arrival]] = defaultdict(list)
        for arrival in self.evidence.arrivals:
            copies[arrival.title, arrival.notification, arrival.device].append(arrival)
        for same in copies.values():
            if owed := len(same) - 1:
                self.verdict.repeats += owed
                excuses = [excuse for arrival in same if (excuse := self._excuse(arrival))]
                self.charged.update(excuses[:owed])
                if len(excuses) < owed:
                    self.problems["repeat without a fault"].append(str(same))
        self.verdict.most_repeats_in_a_fault = max(self.charged.values(), default=0)
        for (number, _), count in self.charged.items():
            if count > BOUND:
                self.problems["too many repeats"].append(f"{count} after {self.evidence.faults[number]}")

    def _excuse(self, arrival: Arrival) -> tuple[int, int] | None:
        """The first fault that can have kept its sender from recording it, and that sender."""
        for number, fault in enumerate(self.evidence.faults):
            in_time = fault.began - self.evidence.lease <= arrival.at <= fault.ended + _AFTERMATH
            if in_time and arrival.sender in fault.victims:
                return number, arrival.sender
        return None
