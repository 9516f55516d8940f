import asyncio
from contextlib import AsyncExitStack

import pytest
from provider_rig import Rig

from tidings.providers import apns, smtp, webhook
from tidings.simulator import ApnsSimulator, Credentials, SmtpSimulator, WebhookSimulator

KINDS = {
    "apns": (ApnsSimulator, apns.Apns, apns.Section, "{:064x}".format),
    "smtp": (SmtpSimulator, smtp.Smtp, smtp.Section, "user{}@example.org".format),
    "webhook": (WebhookSimulator, webhook.Webhook, webhook.Section, "/hooks/{}".format),
}


@pytest.fixture(scope="session")
def credentials(tmp_path_factory):
    return Credentials(tmp_path_factory.mktemp("credentials"))


@pytest.fixture
async def make_rig(credentials):
    # A second call of `done`, or any error in a callback, ends up here.
    errors = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context))
    async with AsyncExitStack() as stack:

        async def make_rig(kind, simulator=None, **options):
            simulator_class, provider_class, section_class, address_of = KINDS[kind]
            simulator = await stack.enter_async_context(simulator or simulator_class(credentials, **options))
            rig = Rig(simulator, provider_class, section_class, credentials, address_of)
            stack.push_async_callback(rig.close)
            return rig

        yield make_rig
    assert errors == []


@pytest.fixture(params=KINDS)
async def any_rig(request, make_rig):
    return await make_rig(request.param)
