import subprocess
import sys

import pytest
from provider_rig import LOOPBACK, case_of

from tidings.errors import CannotStart, Invalid
from tidings.providers import registry
from tidings.providers.contract import ACCEPTED
from tidings.settings import Network, Settings
from tidings.signing import Signer

SIGNER = Signer("the install's own secret")
BUILT_IN = [
    ("webhook", "webhook", None, None, 2000),
    ("webpush", "webpush", None, None, 1000),
    ("chat", "chat", None, None, 500),
]
MAIL = {"type": "smtp", "host": "127.0.0.1", "from": "news@example.com"}
PUSH = {"type": "apns", "key_file": "apns.p8", "key_id": "K", "team_id": "T", "topic": "com.example.app"}


@pytest.fixture
def build(credentials):
    async def build(providers, **settings):
        config = str(credentials.ca_file.with_name("tidings.toml"))
        built = registry.build(Settings(config=config, providers=providers, **settings), SIGNER)
        for each in built:
            await each.provider.close()
        return [(each.name, each.type, each.app, each.rate, each.concurrency) for each in built]

    return build


async def test_the_built_in_providers_need_no_section(build):
    assert await build({}) == BUILT_IN


async def test_each_section_serves_its_app_ahead_of_the_built_in(build):
    providers = {
        "ios": PUSH | {"sandbox": "true"},
        "mail": MAIL | {"rate": "120/minute", "port": "2525"},
        "hooks": {"type": "webhook", "app": "shop", "concurrency": 5},
    }
    assert await build(providers) == [
        ("ios", "apns", "default", None, 1500),
        ("mail", "smtp", "default", 2, 20),
        ("hooks", "webhook", "shop", None, 5),
        *BUILT_IN,
    ]


async def test_a_section_under_the_built_in_name_tunes_it(build):
    assert ("webhook", "webhook", None, 9, 2000) in await build({"webhook": {"type": "webhook", "rate": 9}})


@pytest.mark.parametrize(
    ("section", "key"),
    [
        ({}, "type"),
        ({"type": ["smtp"]}, "type"),
        ({"type": "pigeon"}, "type"),
        ({"type": "smtp", "from": "a@example.com"}, "host"),
        ({"type": "webhook", "endpoint": "https://example.com"}, "endpoint"),
        (MAIL | {"pasword": "hunter2"}, "pasword"),
        (MAIL | {"username": "ada", "password": ["hunter2"]}, "password"),
        (MAIL | {"password": "hunter2"}, "username"),
        (MAIL | {"username": "ada"}, "password"),
        (MAIL | {"host": "smtp://ada:hunter2@example.com"}, "host"),
        (MAIL | {"host": "a..example.com"}, "host"),
        (MAIL | {"from": "nobody"}, "from"),
        (MAIL | {"tls": "maybe"}, "tls"),
        (MAIL | {"rate": "fast"}, "rate"),
        (MAIL | {"concurrency": 0}, "concurrency"),
        (PUSH | {"key_file": "-----BEGIN PRIVATE KEY-----hunter2"}, "key_file"),
        (PUSH | {"key_file": "ca.pem"}, "key_file"),
        (PUSH | {"key": "hunter2"}, "key"),
        (PUSH | {"key": "hunter2", "key_file": None}, "key"),
        (MAIL | {"return_path": "nobody"}, "return_path"),
        (MAIL | {"fallback": "main"}, "fallback"),
        (MAIL | {"fallback": "absent"}, "fallback"),
        (MAIL | {"fallback": "webhook"}, "fallback"),
        (PUSH | {"fallback": "webpush"}, "fallback"),
        (PUSH | {"topic": "a\r\nb: c"}, "topic"),
        (PUSH | {"endpoint": "nowhere"}, "endpoint"),
    ],
)
async def test_a_bad_setting_names_itself_and_no_secret(build, section, key):
    with pytest.raises(CannotStart, match=f"`providers.main.{key}`") as raised:
        await build({"main": section})
    assert "hunter2" not in raised.value.detail


@pytest.mark.parametrize("name", ["", "inbox", "webhook"])
async def test_reserved_names_are_refused(build, name):
    with pytest.raises(CannotStart, match=f"`providers.{name}"):
        await build({name: MAIL})


@pytest.mark.parametrize("ca_file", ["missing.pem", "apns.p8"])
async def test_a_bad_ca_file_stops_the_start(build, ca_file):
    with pytest.raises(CannotStart, match=r"`network\.ca_file`"):
        await build({}, network=Network(ca_file=ca_file))


def test_providers_that_are_not_used_are_not_imported():
    program = """
import asyncio, sys
from tidings.providers import mailbox, registry
from tidings.settings import Settings
from tidings.signing import Signer
async def main():
    for each in registry.build(Settings(), Signer('a secret')):
        await each.provider.close()
asyncio.run(main())
print({"aiosmtplib", "jwt", "cryptography"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


async def test_a_stand_in_says_what_its_provider_says():
    for each in registry.build(Settings(), SIGNER):
        concrete = each.concrete()
        assert type(concrete) is case_of(each.type).provider
        assert concrete is each.concrete()
        for name in ("channel", "platform", "default_concurrency", "default_rate"):
            assert getattr(each.provider, name) == getattr(concrete, name)
        assert each.provider.origin("https://example.com/a") == "https://example.com:443"
        await each.provider.close()


async def test_the_vapid_key_follows_the_installs_secret():
    keys = []
    for signer in (SIGNER, SIGNER, Signer("another install's secret")):
        [webpush] = [each for each in registry.build(Settings(), signer) if each.type == "webpush"]
        keys.append(webpush.concrete().public_key)
        await webpush.provider.close()
    assert keys[0] == keys[1] != keys[2]


async def test_a_fallback_is_of_the_same_app(build):
    providers = {"main": MAIL | {"fallback": "spare"}, "spare": MAIL}
    assert registry.build(Settings(providers=providers), SIGNER)[0].fallback == "spare"
    with pytest.raises(CannotStart, match="same app"):
        await build(providers | {"spare": MAIL | {"app": "shop"}})


async def test_a_services_quota_and_ramp_up_are_defaults(make_rig):
    section = (await make_rig("fcm")).simulator.section
    plain = {key: value for key, value in section.items() if key not in ("rate", "ramp_up")}
    providers = {"plain": plain, "lifted": plain | {"rate": 10**6, "ramp_up": 0}}
    built = registry.build(Settings(providers=providers), SIGNER)
    assert [(each.rate, each.ramp_up) for each in built[:2]] == [(10_000, 60), (10**6, 0)]
    for each in built:
        await each.provider.close()


@pytest.mark.parametrize("kind", ["apns", "smtp"])
async def test_a_section_from_the_api_sends_where_the_guard_allows(make_rig, credentials, kind):
    rig = await make_rig(kind)
    keys = rig.simulator.section
    if keys.pop("key_file", None):
        keys["key"] = credentials.apns_key_file.read_text()
    settings = Settings(network=Network(allow=list(LOOPBACK), ca_file=str(credentials.ca_file)))
    configured = registry.configure("main", keys, settings, SIGNER, app="shop")
    rig.provider = configured.provider
    assert (configured.app, await rig.send()) == ("shop", ACCEPTED)
    assert keys.keys() - configured.keys.keys() == {"key" if kind == "apns" else "password"}
    await configured.provider.close()


@pytest.mark.parametrize(
    ("name", "keys", "problem"),
    [
        ("main", MAIL, r"`host`.*\[network\] allow"),
        ("main", MAIL | {"host": "LocalHost."}, r"`host`.*\[network\] allow"),
        ("main", PUSH | {"endpoint": "https://127.0.0.1:8443"}, r"`endpoint`.*\[network\] allow"),
        ("main", PUSH, "`key_file`.*through the API"),
        ("main", MAIL | {"port": "high"}, "`port`"),
        ("main", MAIL | {"app": "other"}, "`app`"),
        ("main", {}, "`type`"),
        ("inbox", MAIL, "reserved"),
        ("chat", {"type": "chat"}, "built-in"),
    ],
)
async def test_a_bad_section_from_the_api_names_its_key(name, keys, problem):
    with pytest.raises(Invalid, match=problem):
        registry.configure(name, keys, Settings(), SIGNER, app="shop")


async def test_a_fallback_from_the_api_is_checked_against_the_apps_providers():
    settings = Settings(network=Network(allow=list(LOOPBACK)))
    main = registry.configure("main", MAIL | {"fallback": "spare"}, settings, SIGNER, app="shop")
    registry.check_fallback(main, {"spare": registry.configure("spare", MAIL, settings, SIGNER, app="shop")})
    with pytest.raises(Invalid, match="`fallback`"):
        registry.check_fallback(main, {})


def test_a_redacted_section_shows_no_secret():
    keys = PUSH | {"key": "hunter2", "endpoint": "https://ada:hunter2@example.com/a@b"}
    assert registry.redacted(keys) == PUSH | {"endpoint": "https://example.com/a@b"}
