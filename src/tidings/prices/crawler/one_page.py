"""Fetches one page with no server, by the crawler's rules for robots.txt, redirects and bad pages."""

from contextlib import closing

from tidings.net.getter import Get, Getter, Response
from tidings.net.handle import Failure
from tidings.prices.crawler import answers, robots
from tidings.prices.sources import pages
from tidings.prices.sources.contract import Finding

_SECONDS = 30


class NotFetched(Exception):
    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.reason)


class _Unpaced:
    def may_send(self) -> bool:
        return True

    def heard(self) -> None:
        pass


async def fetch(url: str) -> tuple[bytes, str, str | None]:
    """The page, the URL to read it by, and its charset. No address is refused: it is the user's machine."""
    agent = f"{robots.AGENT} (one page, read on request)"
    known: dict[str, robots.Rules] = {}
    with closing(Getter(guard=None, user_agent=agent, timeout=_SECONDS, connections=2)) as getter:
        asked, hops = url, 0
        while True:
            if (origin := robots.origin_of(asked)) not in known:
                known[origin] = await robots.Rules.of(await _robots_file(getter, f"{origin}/robots.txt"))
            if refusal := await known[origin].refusal(asked):
                raise NotFetched(refusal)
            response = await getter.get(pages.page_request(asked), _Unpaced())
            if isinstance(response, Failure):
                raise NotFetched(answers.of_failure(response).finding)
            if response.status not in answers.REDIRECTS:
                return _body(response), pages.with_variant(asked, url), pages.charset_of(response)
            try:
                asked, hops = answers.destination(url, asked, hops, response, None), hops + 1
            except answers.BadRedirect as bad:
                raise NotFetched(bad.finding) from None


def _body(response: Response) -> bytes:
    if response.status >= 300:
        raise NotFetched(answers.of_status(response).finding)
    if response.cut:
        raise NotFetched(answers.of_cut(response, _SECONDS).finding)
    return response.body


async def _robots_file(getter: Getter, url: str) -> robots.File:
    asked, hops = url, 0
    while True:
        response = await getter.get(Get(asked, (), robots.MAX_BYTES), _Unpaced())
        if isinstance(response, Failure):
            raise NotFetched(answers.of_failure(response).finding)
        if setback := answers.of_robots(response, _SECONDS):
            return robots.unreachable(url, setback.finding.reason or "", 0)
        if response.status not in answers.REDIRECTS:
            return await robots.read(url, response)
        try:
            asked, hops = answers.destination(url, asked, hops, response, None), hops + 1
        except answers.BadRedirect as bad:
            if bad.endless:
                return await robots.read(url, None)
            return robots.unreachable(url, bad.finding.reason or "", 0)
