import subprocess
import sys

import pytest

from tidings.errors import CannotStart
from tidings.providers import registry
from tidings.settings import Network, Settings

MAIL = {"type": "smtp", "host": "127.0.0.1", "from": "news@example.com"}
PUSH = {"type": "apns", "key_file": "apns.p8", "key_id": "K", "team_id": "T", "topic": "com.example.app"}


@pytest.fixture
def build(credentials):
    async def build(providers, **settings):
        config = str(credentials.ca_file.with_name("tidings.toml"))
        built = registry.build(Settings(config=config, providers=providers, **settings))
        for each in built:
            await each.provider.close()
        return [(each.name, each.type, each.app, each.rate, each.concurrency) for each in built]

    return build


async def test_webhooks_need_no_section(build):
    assert await build({}) == [("webhook", "webhook", None, None, 2000)]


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
        ("webhook", "webhook", None, None, 2000),
    ]


async def test_a_section_under_the_built_in_name_tunes_it(build):
    assert await build({"webhook": {"type": "webhook", "rate": 9}}) == [("webhook", "webhook", None, 9, 2000)]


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
async def main():
    await registry.build(Settings())[0].provider.close()
asyncio.run(main())
print({"aiosmtplib", "jwt", "cryptography"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
