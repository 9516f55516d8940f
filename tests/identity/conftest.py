import pytest

from embedded import embed  # noqa: F401
from tidings.simulator import SmtpSimulator, running


@pytest.fixture
def smtp():
    simulator = SmtpSimulator()
    with running(simulator):
        yield simulator


@pytest.fixture
def site(embed, smtp):  # noqa: F811
    """Starts a server that has open registration and can send mail."""

    def site(accounts=None, **settings):
        accounts = {"registration": True, "messages_per_recipient": "100/hour"} | (accounts or {})
        return embed(accounts=accounts, providers={"mail": smtp.section}, **settings)

    return site
