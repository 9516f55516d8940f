"""Which URLs of a message are replaced, and with what."""

import random
import re

import pytest

from harness import PUBLIC_URL
from tidings.deliveries.models import Text
from tidings.links import scanning, store
from tidings.links.tokens import DIGITS, Token, Tokens
from tidings.links.tracking import Tracker
from tidings.signing import Signer

SHORT = re.compile(rf"{PUBLIC_URL}/[0-9a-zA-Z]{{10,20}}\b(?!/)")


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        ("See https://a.example/x.", ["https://a.example/x"]),
        ("Really, https://a.example/x?y=1&z=2?!", ["https://a.example/x?y=1&z=2"]),
        ("(at https://a.example/x), or", ["https://a.example/x"]),
        ("https://a.example/Ada_(name).", ["https://a.example/Ada_(name)"]),
        ("[https://a.example](https://b.example/x)", ["https://a.example", "https://b.example/x"]),
        ("<https://a.example/x|here>", ["https://a.example/x"]),
        ("_https://a.example/x_ https://a.example/id_", ["https://a.example/x", "https://a.example/id_"]),
        ("请看https://a.example/x。谢谢", ["https://a.example/x"]),
        ("“HTTP://a.example/x”", ["HTTP://a.example/x"]),
        ("shop://open?to=https://a.example", ["shop://open?to=https://a.example"]),
    ],
)
def test_a_url_in_prose_ends_where_a_reader_would_end_it(text, urls):
    found = list(scanning.in_prose(text))
    assert [each.url for each in found] == [text[each.start : each.end] for each in found] == urls


@pytest.mark.parametrize(
    ("markup", "urls"),
    [
        ('<a href="https://a.example/?x=1&amp;y=2&copy=3&#38;z">', ["https://a.example/?x=1&y=2&copy=3&z"]),
        ("<A title='a > b' HREF = 'https://a.example'>", ["https://a.example"]),
        ("<a href=https://a.example/?x=1>https://b.example</a>", ["https://a.example/?x=1"]),
        ('<a data-href="https://b.example" title="href=x" href="https://a.example">', ["https://a.example"]),
        ('<img src="https://a.example" alt="<a href=x>"><link href="https://a.example"><a href>', []),
        ('<!-- <a href="https://a.example"> --><style>a{content:"<a href=x>"}</style>', []),
        ('<!--[if mso]><v:roundrect href="https://a.example"><![endif]-->', ["https://a.example"]),
        ('<a href="/1">Adopt out</a> or <a href="/2"><b>Unsubscribe</b></a>', ["/1"]),
    ],
)
def test_only_what_can_be_clicked_is_found_in_html(markup, urls):
    assert [found.url for found in scanning.in_html(markup)] == urls


def test_a_token_is_short_reads_back_and_cannot_be_altered():
    tokens, other, chance = Tokens(Signer("one")), Tokens(Signer("another")), random.Random(6)
    cases = [Token(1, 0, 1), Token(1, 5, -1), Token(2**53, 5, 10**15)]
    cases += [Token(chance.randrange(1, 10**6), 2, chance.randrange(1, 2 * 10**7)) for _ in range(300)]
    for token in cases:
        text = tokens.make(*token)
        assert tokens.read(text) == token
        assert len(text) <= 18 or token.link > 10**6
        at = chance.randrange(len(text))
        altered = text[:at] + chance.choice(DIGITS.replace(text[at], "")) + text[at + 1 :]
        assert [tokens.read(altered), tokens.read("0" + text), other.read(text)] == [None] * 3


def test_recipients_get_their_own_links_from_one_row_a_url(embed):
    server = embed(links={"blocked_hosts": ["bad.example"]})
    tracker = Tracker(server.core.settings, server.core.signer)
    kept = f"{PUBLIC_URL}/unsubscribe/abc ftp://a.example https://u:p@a.example https://bad.example"
    kept += " https://a.example/Unsubscribe?u=1 https://a.example/mail?do=opt-out"
    text = Text(
        "https://a.example/title",
        f"Go to https://a.example/x. {kept}",
        '<a href="https://a.example/x">https://a.example/x</a><a href="mailto:a@a.example">',
        "https://b.example",
    )
    texts = [(user, text) for user in (1, 2, -1)]

    first = server.write(tracker.rewrite, 1, 77, 2, texts)

    assert server.write(tracker.rewrite, 1, 77, 2, texts[::-1]) == first[::-1]
    assert server.count("tracked_links") == 2
    assert len({link for each in first for link in SHORT.findall(each.body + " " + each.url)}) == 6
    link = SHORT.search(first[0].body)[0]
    assert (first[0].title, first[0].body) == (text.title, f"Go to {link}. {kept}")
    assert first[0].html == text.html.replace("https://a.example/x", link, 1)


def test_a_url_that_only_one_user_got_is_erased_with_them(embed):
    server = embed()
    tracker = Tracker(server.core.settings, server.core.signer)
    for user in (1, 2):
        text = Text(body=f"https://a.example/all https://a.example/for/{user}")
        server.write(tracker.rewrite, 1, 77, 2, [(user, text)])

    server.write(store.erase, 1, server.core.pubsub)

    assert (server.count("tracked_links"), server.count("tracked_links", "url LIKE '%/for/1'")) == (2, 0)
