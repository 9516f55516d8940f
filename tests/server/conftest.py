from contextlib import ExitStack

import pytest

from embedded import embed  # noqa: F401
from tidings.simulator import running


@pytest.fixture
def simulate():
    """Starts a simulator for the test. `simulator.run(simulator.stop())` takes it down."""
    with ExitStack() as stack:

        def simulate(simulator):
            simulator.run = stack.enter_context(running(simulator))
            return simulator

        yield simulate
