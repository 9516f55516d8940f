"""Every way of holding a delivery back, mixed at random with every way of interfering."""

import random
from collections import Counter, defaultdict

import pytest
from recipient_world import HOUR, person, token

from embedded import audited, in_seconds, names
from tidings import clock

USERS = names(5)
PER_USER, PER_DEVICE = 3, 2
STEPS = 130
ENDED = {"dispatched", "delivered", "suppressed", "expired", "cancelled", "exhausted"}


class History:
    def __init__(self, w, seed):
        self.w, self.random = w, random.Random(seed)
        self.sends, self.paused, self.withdrawn, self.blurred = {}, set(), set(), set()
        self.hours, self.off = {}, defaultdict(set)
        self.checked, self.times = 0, defaultdict(list)
        # For each user: the notifications that reached a device, alone or in a digest, each with its carrier.
        self.heard = defaultdict(lambda: defaultdict(set))
        self.lives = Counter()
        w.put(
            "/v1/templates/all", {"title": "digest", "body": "{{ items | map(attribute='id') | join(' ') }}"}
        )
        for user in USERS:
            self.register(user)

    def register(self, user):
        self.w.load([person(user, self.random.randint(1, 3), topics=["all"])])

    def step(self):
        actions = {
            self.send: 12, self.pass_time: 5, self.prefer: 2, self.sleep: 2, self.steer: 3, self.fail: 2,
            self.erase: 0.4, self.unplug: 0.5,
        }  # fmt: skip
        self.random.choices(list(actions), list(actions.values()))[0]()
        self.w.rest()
        self.check_arrivals()

    def send(self):
        pick = self.random.choice
        some = self.random.sample(USERS, self.random.randint(1, 3))
        fields = {
            "priority": pick(["high", "normal", "low"]),
            "category": pick([None, "promo"]),
            "collapse_key": pick([None, None, "k"]),
            "ttl": pick([None, None, HOUR]),
            "digest": pick([None, None, {"key": "a", "window": HOUR}, {"key": "b", "at": "18:00"}]),
            "channels": pick([["push"], ["inbox", "push"]]),
            "send_at": pick([None] * 6 + [in_seconds(HOUR)]),
        } | pick([{"users": some}, {"users": some}, {"topics": ["all"]}])
        if fields["digest"]:
            fields["digest"]["template"] = "all"
        if fields["channels"] == ["push"] and self.random.random() < 0.1:
            fields["critical"] = True
        self.sends[self.w.send(**fields)] = fields

    def pass_time(self):
        self.w.pass_time(self.random.choice([60, 1200, HOUR + 1, 3 * HOUR]))

    def prefer(self):
        user, wanted = self.random.choice(USERS), self.random.random() < 0.5
        self.w.prefer(user, categories={"promo": {"push": wanted, "inbox": wanted}})
        (self.off[user].discard if wanted else self.off[user].add)("promo")

    def sleep(self):
        user, start = (
            self.random.choice(USERS),
            clock.to_datetime(clock.now()).hour + self.random.randint(0, 2),
        )
        self.hours[user] = self.random.choice([(), [(start + n) % 24 for n in range(4)]])
        times = self.hours[user] and {"start": f"{start % 24:02}:00", "end": f"{(start + 4) % 24:02}:00"}
        self.w.put(f"/v1/users/{user}", {"quiet_hours": times or None})

    def steer(self):
        if not self.sends:
            return
        action = self.random.choice(["pause", "pause", "resume", "resume", "cancel", "retract"])
        choices = sorted(self.paused) if action == "resume" and self.paused else list(self.sends)[-8:]
        sent = self.random.choice(choices)
        if action == "retract":
            self.w.delete(f"/v1/notifications/{sent}")
            self.withdrawn.add(sent)
        else:
            state = self.w.post(f"/v1/notifications/{sent}/{action}")["state"]
            (self.paused.add if state == "paused" else self.paused.discard)(sent)

    def fail(self):
        self.w.apns.fail(
            token(self.random.choice(USERS), self.random.randrange(2)), self.random.randint(1, 2)
        )

    def erase(self):
        user = self.random.choice(USERS)
        self.w.delete(f"/v1/users/{user}")
        self.blurred |= self.sends.keys() | {n["id"] for n in self.w.items("/v1/notifications")}
        for state in (self.hours, self.off, self.heard):
            state.pop(user, None)
        self.times = defaultdict(list, {key: at for key, at in self.times.items() if key[0] != user})
        self.register(user)

    def unplug(self):
        user = self.random.choice(USERS)
        if devices := self.w.items(f"/v1/users/{user}/devices")[1:]:
            self.w.delete(f"/v1/users/{user}/devices/{devices[-1]['id']}")

    def check_arrivals(self):
        now, arrived = clock.now(), self.w.apns.received[self.checked :]
        self.checked += len(arrived)
        for push in arrived:
            user, device = bytes.fromhex(push.token).decode().split("/")
            carrier, alert = push.payload["id"], push.payload["aps"]["alert"]
            members = alert["body"].split() if alert["title"] == "digest" else [carrier]
            for member in members:
                assert member not in self.withdrawn
                assert (carrier, device) not in self.heard[user][member]
                self.heard[user][member].add((carrier, device))
            if self.sends.get(carrier, {}).get("critical"):
                continue
            assert self.off[user].isdisjoint(self.sends[member]["category"] for member in members)
            assert clock.to_datetime(now).hour not in self.hours.get(user, ())
            for key, most in (((user,), PER_USER), ((user, device), PER_DEVICE)):
                self.times[key].append((now, carrier))
                # Less a minute, since an arrival is noticed a little after it was counted.
                assert len({n for at, n in self.times[key] if at > now - (HOUR - 60) * clock.SECOND}) <= most

    def finish(self):
        for sent in self.paused:
            self.w.post(f"/v1/notifications/{sent}/resume")
        for hours in [1] * 8 + [7] * 12:
            self.w.rest()
            self.check_arrivals()
            self.w.pass_time(hours * HOUR + 1)
        self.w.rest()
        self.check_arrivals()


@pytest.mark.parametrize("seed", [1, 2])
def test_nobody_is_flooded_or_woken_and_every_delivery_is_accounted_for(world, seed):
    limits = {"per_user": f"{PER_USER}/hour", "per_device": f"{PER_DEVICE}/hour"}
    w = world(limits=limits, retry={"base_delay": 600, "max_retries": 1}, fanout={"merge_on_read_above": 0})
    history = History(w, seed)
    for _ in range(STEPS):
        history.step()
    history.finish()

    assert w.count("jobs") == 0
    reasons = Counter()
    for notification in w.items("/v1/notifications"):
        sent = notification["id"]
        assert (
            notification["finished_at"] and {s for by in notification["counts"].values() for s in by} <= ENDED
        )
        if sent not in history.blurred:  # Erasure takes deliveries away, and leaves the counts.
            audited(w, sent)
        for delivery in w.deliveries(sent, channel="push") if sent in history.sends else ():
            reasons[delivery["reason"]] += 1
            carriers = {carrier for carrier, _ in history.heard[delivery["user"]][sent]}
            if delivery["reason"] == "digested":
                assert carriers <= {delivery["successor"]}
            elif delivery["user"]:
                assert carriers == ({sent} if delivery["status"] == "dispatched" else set())
    assert reasons.keys() >= {None, "digested", "replaced", "preference"}
