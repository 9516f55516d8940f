"""Variants, values, formats and escaping."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from template_rig import ADA, body, compiled, html, scene

from tidings.errors import Invalid
from tidings.templates import RenderError, contexts
from tidings.templates.markup import DEFAULT_LAYOUT

NAMELESS = contexts.person(None)
BOB = {"id": "bob", "name": None, "data": {}}
VARIED = {
    "title": "en",
    "body": "en",
    "url": "https://example.com/",
    "variants": {"sms": {"body": "en sms"}, "email": {"title": "en email", "html": "<b>en</b>"}},
    "locales": {
        "pt": {"title": "pt", "body": "pt", "variants": {"push": {"body": "pt push"}}},
        "pt_BR": {"title": "br"},
        "de": {"html": "<b>de</b>"},
        "fr": {"title": "fr"},
    },
}


@pytest.mark.parametrize(
    ("channel", "locale", "expected"),
    [
        ("push", None, ("en", "en", None)),
        ("sms", "ja", ("en", "en sms", None)),
        ("sms", "ptx", ("en", "en sms", None)),
        ("sms", "pt-PT", ("pt", "pt", None)),
        ("push", "PT-br", ("br", "pt push", None)),
        ("email", "en-US", ("en email", "en", "<b>en</b>")),
        ("email", "pt-BR", ("br", "pt", None)),
        ("email", "de", ("en email", None, "<b>de</b>")),
        ("email", "fr", ("fr", "en", "<b>en</b>")),
    ],
)
def test_a_reader_gets_their_language_first_and_then_their_channel(channel, locale, expected):
    text = compiled(**VARIED).render(channel, locale, None, scene())
    assert (text.title, text.body, text.html, text.url) == (*expected, "https://example.com/")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ user.name }}|{{ user.name | upper }}|{{ 'a' ~ user.name }}", "||a"),
        ('{{ user.name | default("you") }} {{ user.name | default("yo" ~ "u") }}', "you you"),
        ("{{ data.nil }}{{ data.nil is none }} {{ data | tojson }}", 'True {"nil":null,"n":0,"l":[3,1]}'),
        ("{% if data.x %}a{% endif %}{{ data.x | default(5) }}{{ data.n | default(5) }}", "50"),
        ("{{ data.x is defined }} {{ data.items is defined }} {{ 'n' in data }}", "False False True"),
        ("{{ actor }} {{ items[0].actor }} {{ count }}", "bob bob 1"),
        ("{% for k, v in data.items() if k != 'l' %}{{ k }}={{ v }};{% endfor %}", "nil=;n=0;"),
        ("{{ data.get('x', 2) }} {{ data.keys() | join }} {{ data.l | sort | listed }}", "2 nilnl 1 and 3"),
        ("{{ 2 * data.l | length + 1 }} {{ '*' * data.l[0] }} {{ 2 * -data.l[1] }}", "5 *** -2"),
        ("{{ {'0': 'no'}[data.n | string] }} {{ data.n in [0, 1] }} {{ data.l == [3, 1] }}", "no True True"),
        (
            "{{ data.l[count - 1] }}{{ data.l[-1] }}{{ data.l[count:][0] }}{{ data['l'][data.l[count]] }}",
            "3111",
        ),
        (
            "{% macro m(x) %}<{{ x }}>{% endmacro %}{{ m(1) }}{% raw %}{{ x }}{% endraw %}{# {{ #}",
            "<1>{{ x }}",
        ),
        ("{% for n in data.l -%}  {{ n }}  {%- else %}-{% endfor %}", "31"),
        ("{% for user in [{'name': 'x'}] %}{{ user.name }}{% endfor %}", "x"),
        ("{{ data.n is divisibleby(2) }} {{ 'a b'.split()[0].upper() }}", "True A"),
    ],
)
def test_values_read_as_people_expect(source, expected):
    assert body(source, {"nil": None, "n": 0, "l": [3, 1]}, user=NAMELESS, actor=BOB) == expected


def test_an_actor_prints_as_their_name_and_captured_output_holds_real_values():
    assert body("{{ actor }}", actor=BOB | {"name": "Bob"}) == "Bob"
    assert body("{{ actor }}{{ actor.name | default('Someone') }}") == "Someone"
    assert body("{% filter upper %}{{ user.name }}{% endfilter %}") == "ADA"


@pytest.mark.parametrize(
    ("source", "locale", "expected"),
    [
        (
            "{{ 1 | plural('# item', '# items') }} {{ 1200 | plural('# item', '# items') }}",
            None,
            "1 item 1,200 items",
        ),
        ("{{ 21 | plural('# item', '# items') }}", "ru", "21 items"),
        ("{{ 0 | plural(zero='none', one='#', other='#s') }} {{ 1.0 | plural('a', 'b') }}", None, "none a"),
        (
            "{% for n in [21, 3, 11] %}{{ n | plural(one='a', few='b', many='c', other='d') }}{% endfor %}",
            "ru",
            "abc",
        ),
        ("{{ '1234.5' | money('eur') }}", "de-DE", "1.234,50\xa0€"),
        ("{{ 1234.565 | money('USD') }} {{ 500 | money('JPY') }}", "xx-YY", "$1,234.57 ¥500"),
        ("{{ 1.5 | number(count + 1) }} {{ 1.5 | number(digits=count) }}", None, "1.50 1.5"),
        ("{{ 1234567.5 | number(2) }} {{ 0.256 | percent }}", "en-IN", "12,34,567.50 26%"),
        ("{{ '2027-03-01T23:30:00Z' | date('long') }}", "pt-br", "2 de março de 2027"),
        ("{{ '2027-03-01T23:30:00Z' | datetime }}", "de", "02.03.2027, 05:15"),
        ("{{ 1803943800 | time }} {{ 1803943800000 | time }}", "de", "05:15 05:15"),
        ("{{ '2027-03-01' | date('d MMM y') }} {{ '2027-03-01 23:30' | time }}", "en-GB", "1 Mar 2027 23:30"),
    ],
)
def test_formats_follow_the_readers_locale_and_zone(source, locale, expected):
    assert body(source, locale=locale, timezone="Asia/Kathmandu") == expected


def test_plurals_follow_the_language_of_the_text():
    source = "{{ 0 | plural('one', 'other') }}"
    template = compiled(title=source, body=source, locales={"fr": {"title": source}})
    text = template.render("push", "fr", None, scene())
    assert (text.title, text.body) == ("one", "other")


@pytest.mark.parametrize(
    "source",
    [
        "{{ data.x }}",
        "{{ data.x.y }}",
        "{{ data.x | upper }}",
        "{{ data.x | money('EUR') }}",
        "{{ 1 | money(data.x) }}",
        "{{ data.x + 1 }}",
        "{{ 2 * data.x }}",
        "{{ data.x - 1 }}",
        "{{ data[data.x] }}",
        "{% for i in data.x %}{% endfor %}",
        "{{ user.data.plan }} {{ actor.data.team }} {{ data.x }}",
    ],
)
def test_a_missing_variable_is_named_at_send(source):
    with pytest.raises(Invalid, match=r"'welcome', `body`: `data\.x` is missing"):
        compiled(body=source).check({}, ["push"], BOB)


@pytest.mark.parametrize(
    "source",
    [
        "{{ user.data.plan }}",
        "{{ actor.data.team }}",
        "{{ actor.name.split()[0] }}",
        "{% if user.data.vip %}{{ data.perk }}{% endif %}",
        "{% for line in user.data.cart %}{{ line.name }}{% endfor %}",
    ],
)
def test_what_depends_on_the_reader_is_left_to_each_delivery(source):
    template = compiled(
        body=source, locales={"pt": {"body": "{{ data.pt }}"}}, variants={"sms": {"body": "{{ x }}"}}
    )
    template.check({}, ["push"], BOB)
    with pytest.raises(RenderError, match=r"`locales\.pt\.body`: `data\.pt` is missing"):
        template.render("push", "pt", None, scene())
    with pytest.raises(Invalid, match=r"as in `data\.x`"):
        template.check({}, ["sms"], BOB)


@pytest.mark.parametrize(
    "source",
    [
        "{{ user.name | int }}",
        "{{ user.name | money('EUR') }}",
        "{{ user.name | date }}",
        "{{ user.data[user.name] }}",
        "{{ user.name - 1 }}",
        "{{ 1 | date(user.name) }}",
        "{{ user.data.n / 0 }}",
        "{{ user.data.upper(user.name) }}",
    ],
)
def test_a_reason_holds_nothing_of_the_user(source):
    with pytest.raises(RenderError) as failure:
        body(source, user=ADA | {"name": "secret", "data": {"n": 4711}})
    assert "secret" not in failure.value.reason and "4711" not in failure.value.reason


def test_a_lenient_render_never_fails():
    template = compiled(title="{{ 1 / 0 }}", body="a{{ data.x.y }}{{ 'x' | date }}{{ data.x | number }}b")
    text = template.render("inbox", None, None, scene(), lenient=True)
    assert (text.title, text.body) == ("welcome", "ab")
    long = compiled(title="{{ 'é' * 600 }}")
    assert long.render("inbox", None, None, scene(), lenient=True).title == "é" * 512
    with pytest.raises(RenderError, match="`title`: the result is past its limit of 1 KB"):
        long.render("inbox", None, None, scene())


def test_only_html_is_escaped_a_title_is_one_line_and_data_is_not_evaluated():
    value = "<i>'{{ 7 * 7 }}'\r\nBcc: x"
    source = "{{ data.v }} {{ user.name }}"
    template = compiled(title=source, body=source, html=source)
    text = template.render("email", None, None, scene({"v": value}, ADA | {"name": "A&B"}))
    assert (text.title, text.body) == ("<i>'{{ 7 * 7 }}' Bcc: x A&B", f"{value} A&B")
    assert text.html == "&lt;i&gt;&#x27;{{ 7 * 7 }}&#x27;\r\nBcc: x A&amp;B"
    for filtered in ("default('')", "plural('#', data.v)", "tojson", "listed", "replace('a', 'b')"):
        subject = {"plural": "2", "listed": "data.l"}.get(filtered[:6], "data.v")
        assert "<i>" not in html(f"{{{{ {subject} | {filtered} }}}}", {"v": value, "l": [value]})
    assert html("{{ data.v | safe }}", {"v": "<i>"}) == "<i>"


@pytest.mark.parametrize(
    "url", ["javascript:alert(1)", " \x01JaVa\tScript:x", "data:text/html,x", "vbscript:x"]
)
def test_a_value_cannot_make_a_link_run_code(url):
    source = (
        """<a title="{{ data.u }}" HREF = '{{ data.u[:4] }}{{ data.u[4:] }}'><a href="{{ user.name }}">"""
    )
    assert (
        html(source, {"u": url}, user=ADA | {"name": url}) == f"""<a title="{url}" HREF ='#'><a href="#">"""
    )
    with pytest.raises(RenderError, match="may not run code"):
        compiled(title="a", url="{{ data.u }}").render("push", None, None, scene({"u": url}))


def test_an_ordinary_link_stays_readable():
    link = html('<a href="{{ data.u }}">', {"u": "https://example.com/a?b=1&c=2"})
    assert link == '<a href="https://example.com/a?b=1&amp;c=2">'


@pytest.mark.parametrize(
    ("source", "place", "problem"),
    [
        ("a\né {{ a * b c }}", "line 2, column 12", "unexpected identifier"),
        ("{% if a %}", "line 1", "unexpected end of input"),
        ("Hi {{ user.name", "column 4", "never closed"),
        ("{{ 'a }}", "column 4", "never closed"),
        ("{{ a | mony }}", "column 8", "no filter `mony`; try `money`"),
        ("{% include 'x' %}", "column 4", "no tag `include`"),
        ("{{ debug() }}", "column 4", "no function `debug`"),
        ("{{ data.clear() }}", "column 9", "no method `clear`"),
        ("{{ [a, b] }}", "column 4", "only text and numbers"),
        ("<a href={{ data.u }}>", "column 9", "needs quotes"),
        ("<a onclick='f({{ data.u }})'>", "column 15", "script"),
        ("<script>{{ data.u }}</script>", "column 9", "script"),
    ],
)
def test_a_flaw_is_refused_with_its_place(source, place, problem):
    with pytest.raises(Invalid, match=rf"`locales\.pt\.html`, .*{place}\b.*{problem}"):
        compiled(title="a", locales={"pt": {"html": source}})


@pytest.mark.parametrize(
    "holder", ["data", "data.map", "data.list", "user", "user.data", "actor", "items[0]"]
)
def test_no_attribute_of_a_python_object_can_be_reached(holder):
    names = sorted({*dir(dict), *dir(list), "_values"})
    template = "".join(f"{{{{ {holder}.{name} is defined }}}}" for name in names)
    assert set(body(template, {"map": {}, "list": []}, actor=BOB).split("False")) == {""}
    for name in ("clear", "append", "__class__"):
        sources = [f"{holder}.{name}", f"{holder}['{name}']", f"({holder} | default(1)).{name}"]
        sources += [f"(x | default({{'a': 1}})).{name}", f"(x | default([1])).{name}"]
        for source in sources:
            assert body(f"{{{{ {source} is defined }}}}", {"map": {}, "list": []}, actor=BOB) == "False"


def test_the_layout_goes_around_mail_only_and_not_around_a_whole_document():
    template = compiled(
        DEFAULT_LAYOUT, title="T", body="a <b>\nc\n\nd", url="https://example.com/", locale="he"
    )
    mail = template.render("email", None, None, scene()).html
    assert '<p>a &lt;b&gt;<br>\nc</p>\n<p>d</p>\n<p><a href="https://example.com/">' in mail
    assert '<html lang="he" dir="rtl">' in mail
    assert template.render("push", None, None, scene()).html is None
    whole = "<!DOCTYPE html><p>x"
    assert compiled(DEFAULT_LAYOUT, html=whole).render("email", None, None, scene()).html == whole


@pytest.mark.parametrize(
    ("source", "uses"),
    [
        ("user {{ data.user }}", set()),
        ("{{ user.name }}{{ unsubscribe_url }}", {"user", "unsubscribe_url"}),
        ("{% set u = user %}{{ actor }}", {"user", "user.data", "actor"}),
        ("{{ user['data'] }}", {"user", "user.data"}),
        ("{{ items[0].title }}", {"items", "actor"}),
    ],
)
def test_it_knows_what_it_may_read(source, uses):
    assert compiled(title="a", locales={"pt": {"body": source}}).uses == uses
    assert compiled(source, title="a").uses == uses


def test_threads_that_share_a_template_never_get_each_others_values():
    template = compiled(title="{{ user.name }} {{ data.n | number }} {{ actor }}")

    def render(n):
        locale, mark = ("de", ".") if n % 2 else ("en", ",")
        data = {"n": n * 1000}
        for index in range(500):
            context = scene(data, ADA | {"name": str(index)}, BOB | {"name": f"b{index // 100}"})
            assert (
                template.render("push", locale, None, context).title
                == f"{index} {n}{mark}000 b{index // 100}"
            )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(render, range(1, 9)))
