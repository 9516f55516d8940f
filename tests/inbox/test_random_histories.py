"""A user cannot tell a written inbox from a merged one: both follow one simple model."""

import random
from collections import Counter, defaultdict

import pytest

from embedded import names
from tidings.inbox import buckets
from tidings.pipeline import merge

USERS = names(6)
AUTHORS = USERS[:2]
TOPICS = ["news", "deals", *(f"followers:{author}" for author in AUTHORS)]
STEPS = 250


class History:
    """Each step acts on the server and on the model, which writes every inbox at once."""

    def __init__(self, api, seed):
        self.api, self.random = api, random.Random(seed)
        self.muted = {}  # By (topic, user), for those who are subscribed.
        self.blocks = set()
        self.inboxes = defaultdict(dict)  # Whether each item is read, oldest first.
        self.outcomes, self.counts, self.posts = {}, {}, {}
        for topic in TOPICS:
            for user in self.random.sample(USERS[2:], 3):
                self.api.put(f"/v1/topics/{topic}/subscribers/{user}")
                self.muted[topic, user] = False

    def step(self):
        weights = {
            self.post: 4, self.send: 4, self.batch: 1, self.subscribe: 8, self.leave: 3, self.block: 2,
            self.unblock: 2, self.erase: 0.5, self.read: 2, self.mark: 3, self.read_all: 0.5,
            self.retract: 0.5, self.audit: 2,
        }  # fmt: skip
        self.random.choices(list(weights), list(weights.values()))[0](self.random.choice(USERS))

    def post(self, _):
        author, post = self.random.choice(AUTHORS), f"post-{len(self.posts)}"
        sent = self.api.post("/v1/posts", {"id": post, "author": author, "title": post})["id"]
        self.posts[sent] = post
        self._expect(sent, [], [f"followers:{author}"], author)

    def send(self, _):
        body = self._any_send()
        self._expect(self.api.post("/v1/notifications", body)["id"], **body["to"], actor=body["actor"])

    def batch(self, _):
        bodies = [self._any_send() for _ in range(4)]
        receipts = self.api.post("/v1/notifications/batch", {"items": bodies})["items"]
        for receipt, body in sorted(zip(receipts, bodies, strict=True), key=lambda pair: int(pair[0]["id"])):
            self._expect(receipt["id"], **body["to"], actor=body["actor"])

    def subscribe(self, user):
        topic = self.random.choice([topic for topic in TOPICS if topic != f"followers:{user}"])
        change = self.random.choice(
            [{}, {"muted": True}, {"muted": False}, {"notify": False}, {"notify": True}]
        )
        self.api.put(f"/v1/topics/{topic}/subscribers/{user}", change)
        self.muted[topic, user] = change.get("muted", self.muted.get((topic, user), False))

    def leave(self, user):
        topic = self.random.choice(TOPICS)
        self.api.delete(f"/v1/topics/{topic}/subscribers/{user}")
        self.muted.pop((topic, user), None)

    def block(self, user):
        pair = self.random.sample([user, self.random.choice([a for a in AUTHORS if a != user])], 2)
        self.api.put("/v1/users/{}/blocks/{}".format(*pair))
        self.blocks.add(tuple(pair))

    def unblock(self, _):
        if self.blocks:
            pair = self.random.choice(sorted(self.blocks))
            self.api.delete("/v1/users/{}/blocks/{}".format(*pair))
            self.blocks.remove(pair)

    def erase(self, user):
        for sent in self.outcomes:
            self.api.finished(sent)  # One erased before they were counted is in no count.
        self.api.put(f"/v1/users/{user}", {})
        self.api.delete(f"/v1/users/{user}")
        # Their followers go too: the id's next owner inherits nothing.
        self.muted = {e: m for e, m in self.muted.items() if e[1] != user and e[0] != f"followers:{user}"}
        self.blocks = {pair for pair in self.blocks if user not in pair}
        self.inboxes[user].clear()
        for outcomes in self.outcomes.values():
            outcomes.pop(user, None)

    def read(self, user):
        only_unread, limit = self.random.random() < 0.3, self.random.choice([3, 7, 200])
        inbox = self.inboxes[user]
        expected = [(sent, read) for sent, read in reversed(inbox.items()) if not (only_unread and read)]
        query = {"limit": limit, "unread": only_unread}
        while True:
            page = self.api.get(f"/v1/users/{user}/inbox", **query)
            assert [(item["id"], item["read"]) for item in page["items"]] == expected[:limit]
            assert page["unread"] == list(inbox.values()).count(False)
            del expected[:limit]
            assert (page["next"] is None) == (not expected)
            if not expected:
                return
            query["cursor"] = page["next"]

    def mark(self, user):
        if not self.outcomes:
            return
        sent, inbox = self.random.choice(list(self.outcomes)[-8:]), self.inboxes[user]
        verb, path = (
            self.random.choice(["read", "read", "unread", "delete"]),
            f"/v1/users/{user}/inbox/{sent}",
        )
        if sent not in inbox:
            assert self.api.http.post(f"{path}/read").status_code == 404
        elif verb == "delete":
            self.api.delete(path)
            del inbox[sent]
        else:
            self.api.post(f"{path}/{verb}")
            inbox[sent] = verb == "read"

    def read_all(self, user):
        self.api.post(f"/v1/users/{user}/inbox/read-all")
        self.inboxes[user] = dict.fromkeys(self.inboxes[user], True)

    def retract(self, _):
        if self.outcomes:
            sent = self.random.choice(list(self.outcomes))
            self.api.delete(
                f"/v1/posts/{self.posts[sent]}" if sent in self.posts else f"/v1/notifications/{sent}"
            )
            for inbox in self.inboxes.values():
                inbox.pop(sent, None)

    def audit(self, _):
        if self.outcomes:
            self.check(self.random.choice(list(self.outcomes)))

    def check(self, sent):
        assert self.api.finished(sent)["counts"].get("inbox", {}) == self.counts[sent]
        assert self.api.outcomes(sent, limit=self.random.choice([2, 1000])) == self.outcomes[sent]

    def _any_send(self):
        pick = self.random
        users = pick.sample(USERS, pick.choice([0, 0, 1, 2]))
        topics = pick.sample(TOPICS, pick.randint(0 if users else 1, 3))
        return {
            "to": {"users": users, "topics": topics},
            "title": "Hi",
            "actor": pick.choice([None, *AUTHORS]),
        }

    def _expect(self, sent, users, topics, actor):
        outcomes = self.outcomes[sent] = {}
        for user in USERS:
            ways_in = [self.muted[topic, user] for topic in topics if (topic, user) in self.muted]
            if user in users:
                ways_in.append(False)
            if not ways_in:
                continue
            if user == actor:
                outcomes[user] = "suppressed", "actor"
            elif {(user, actor), (actor, user)} & self.blocks:
                outcomes[user] = "suppressed", "blocked"
            elif all(ways_in):
                outcomes[user] = "suppressed", "muted"
            else:
                outcomes[user] = "delivered", None
                self.inboxes[user][sent] = False
        self.counts[sent] = Counter(status for status, _ in outcomes.values())


def play(api, seed):
    history = History(api, seed)
    for _ in range(STEPS):
        history.step()
    for sent in history.outcomes:
        history.check(sent)
    for user in USERS:
        history.read(user)
    return {notification["merged"] for notification in api.items("/v1/notifications")}


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(("path", "line"), [("written", 10_000), ("merged", 0), ("mixed", 3)])
def test_a_random_history_matches_the_model(embed, monkeypatch, path, line, seed):
    # Small enough that copying takes several steps, and that buckets fill and merge meanwhile.
    monkeypatch.setattr(merge, "COPY_ROWS", 2)
    monkeypatch.setattr(buckets, "BUCKET_ROWS", 10)
    merged = play(embed(fanout={"merge_on_read_above": line}), seed)
    assert merged == ({False} if path == "written" else {False, True})


def test_the_model_notices_a_change_that_does_not_catch_up_first(embed, monkeypatch):
    monkeypatch.setattr(merge, "before_change", lambda *_: None)
    with pytest.raises(AssertionError):
        play(embed(fanout={"merge_on_read_above": 0}), 1)
