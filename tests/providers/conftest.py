import asyncio
from contextlib import AsyncExitStack

import pytest
from provider_rig import Rig, case_of

from tidings.simulator import Credentials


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
            case = case_of(kind)
            simulator = await stack.enter_async_context(simulator or case.simulator(credentials, **options))
            rig = Rig(case, simulator, credentials)
            stack.push_async_callback(rig.close)
            return rig

        yield make_rig
    assert errors == []
