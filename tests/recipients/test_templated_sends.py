"""Templates and tracked links on their way through the pipeline."""

from recipient_world import HOUR, LUNCH, SENT, SHOWN

from embedded import audited, names
from harness import PUBLIC_URL
from tidings.pipeline import wording


def templated(w, *users, **fields):
    return w.push(*users, **{"title": None, "template": "t", "channels": ["inbox", "push"]} | fields)


def test_each_reader_gets_their_words_from_the_version_that_was_current_at_accept(world):
    w = world()
    w.add("ada", name="Ada", quiet_hours=LUNCH)
    w.add("rui", name="Rui", locale="pt-BR")
    first = {"title": "Hi {{ user.name }}", "locales": {"pt": {"title": "Oi {{ user.name }}"}}}
    w.put("/v1/templates/t", first | {"expose": ["order"]})
    templated(w, "ada", "rui", data={"order": 7, "secret": "s"})
    w.put("/v1/templates/t", {"title": "Changed"})
    w.put("/v1/users/ada", {"name": "Countess"})
    w.wait(HOUR)
    assert w.titles("ada") == w.inbox_titles("ada") == ["Hi Countess"]
    assert w.titles("rui") == w.inbox_titles("rui") == ["Oi Rui"]
    assert [p.payload["data"] for p in w.apns.received] + [w.inbox("ada")[0]["data"]] == [{"order": 7}] * 3


def test_a_topics_template_applies_unless_the_send_has_words_and_merged_items_are_personal(world):
    w = world(fanout={"merge_on_read_above": 0})
    for user in ("ada", "bob"):
        w.add(user, name=user.title(), topics=["news"])
    w.put("/v1/templates/t", {"title": "{{ user.name }}: {{ data.what }}", "channels": ["inbox"]})
    w.put("/v1/topics/news", {"template": "t"})
    sent = w.push(topics=["news"], title=None, channels=None, data={"what": "rain"})
    w.push(topics=["news"], title="Own", channels=["inbox"])
    assert (w.status(sent)["merged"], w.status(sent)["template"]) == (True, "t")
    assert [w.inbox_titles(user) for user in ("ada", "bob")] == [["Own", "Ada: rain"], ["Own", "Bob: rain"]]


def test_what_one_reader_lacks_fails_only_their_delivery_and_spends_none_of_their_limit(world):
    w = world(fanout={"merge_on_read_above": 0}, limits={"per_user": "1/hour"})
    w.add("ada", data={"plan": "pro"}, topics=["news"])
    w.add("bob", topics=["news"])
    w.put("/v1/templates/t", {"title": "{{ user.data.plan }} {{ data.price }}"})
    assert "data.price" in w.refusal(title=None, template="t")
    sent = templated(w, topics=["news"], data={"price": 5})
    assert w.by_channel(sent, user="ada") == {"inbox": SHOWN, "push": SENT}
    for status, reason in w.by_channel(sent, user="bob").values():
        assert status == "exhausted" and "user.data.plan" in reason
    assert (w.inbox("bob"), w.outcome(w.push("bob"))) == ([], SENT)


def test_a_claim_that_runs_out_of_time_leaves_the_rest_for_the_next(world, monkeypatch):
    monkeypatch.setattr(wording, "_BUDGET", -1)
    monkeypatch.setattr(wording, "_MEMBERS", 1)
    w = world(limits={"per_user": "2/day"})
    w.add(*names(30))
    w.put("/v1/templates/t", {"title": "For {{ user.id }}"})
    assert audited(w, templated(w, *names(30)))["push"] == {"dispatched": 30}
    for title in "AB":
        w.push(*names(30), title=title, digest={"key": "k", "window": HOUR})
    w.wait(HOUR)
    assert [w.titles(user) for user in names(30)] == [[f"For {user}", "A and 1 more"] for user in names(30)]


def test_mail_has_the_unsubscribe_link_once_and_each_reader_their_own_tracked_links(world):
    w = world()
    w.add("ada", "bob")
    body = "See https://example.com/sale or leave: {{ unsubscribe_url }}"
    w.put("/v1/templates/t", {"title": "Sale", "body": body, "category": "promo"})
    templated(w, "ada", "bob", channels=["email"], track_links=True)
    for letter in w.smtp.received:
        assert letter.text.count(letter.message["List-Unsubscribe"].strip("<>")) == 1
    links = {letter.text.split()[1] for letter in w.smtp.received}
    assert len(links) == 2 and all(link.startswith(PUBLIC_URL) for link in links)
    assert {w.http.get(link).headers["location"] for link in links} == {"https://example.com/sale"}
