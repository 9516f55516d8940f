"""One request for some visits, and the outcomes that are left to record."""

import logging
import zlib
from functools import cached_property

import msgspec

from tidings import clock
from tidings.net import trust
from tidings.net.getter import HELD_BACK, Get, Getter, Response
from tidings.net.handle import Failure
from tidings.pipeline.core import Core
from tidings.prices.crawler import answers, robots, timing
from tidings.prices.crawler.answers import BadRedirect, Setback
from tidings.prices.crawler.crawls import Done, Memo, Move, Visit
from tidings.prices.crawler.recording import Checked, Outcome, RobotsRead
from tidings.prices.crawler.standing import Standing, Turn
from tidings.prices.crawler.timing import Rest
from tidings.prices.sources.catalogue import Sources
from tidings.prices.sources.contract import Finding, Source, failed, host_of
from tidings.settings import Settings

log = logging.getLogger(__name__)

_REPEATS = 2
_ROBOTS_RETRY = 60 * clock.SECOND


class Trip(msgspec.Struct, gc=False):
    visits: list[Visit]
    # None for robots.txt.
    source: Source | None
    request: Get
    # The URL before any redirect.
    first: str


def _user_agent(settings: Settings) -> str:
    contact = settings.crawler.contact or settings.public_url
    if not contact:
        log.warning("shops cannot tell whom to contact about the crawler; set `[crawler] contact`")
        return f"{robots.AGENT} (price alerts; self-hosted, contact the owner of this IP address)"
    return f"{robots.AGENT} (price alerts; +{contact})"


class Fetcher:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._settings = settings = core.settings.crawler
        self._interval = timing.interval(settings)
        self._memo_lifetime = max(clock.DAY, 7 * self._interval)
        self._getters: dict[bool, Getter] = {}
        self._extra_roots = trust.extra_roots(core.settings)
        self.sources = Sources(settings)

    @property
    def is_crowded(self) -> bool:
        return any(getter.is_crowded for getter in self._getters.values())

    async def close(self) -> None:
        for getter in self._getters.values():
            getter.close()
        await self.sources.parsers.close()

    def plan(self, visits: list[Visit], source: Source | None) -> Trip:
        visit = visits[0]
        request = source.request([v.url for v in visits]) if source else Get(visit.url, (), robots.MAX_BYTES)
        first = request.url
        if visit.via and not (source and source.trusted):
            request.url = visit.via
        return Trip(visits, source, request, first)

    async def fetch(self, trip: Trip, standing: Standing, turn: Turn) -> list[Outcome]:
        """No outcomes if the request was not made."""
        source, request, visit = trip.source, trip.request, trip.visits[0]
        trusted = bool(source and source.trusted)
        conditions = answers.conditions(visit.memo, self._key(trip), clock.now() - self._memo_lifetime)
        request.headers = [*request.headers, *conditions]
        getter = self._getters.get(trusted) or self._open(trusted=trusted)
        response = await getter.get(request, turn)
        turn.heard()
        if isinstance(response, Failure):
            if response is HELD_BACK:
                return []
            return self._set_back(trip, standing, turn, answers.of_failure(response))
        if response.status in answers.REDIRECTS and not trusted:
            return await self._redirected(trip, standing, response)
        if not source:
            return await self._read_robots(trip, standing, turn, response)
        if response.status == 304 and conditions:
            standing.succeed(turn, None)
            return [self._checked(trip, visit, None, visit.memo)]
        standing.weigh(len(response.body))
        with getter.holding(response):
            return await self._read(trip, source, standing, turn, response)

    def without_request(self, trip: Trip, standing: Standing, finding: Finding) -> list[Outcome]:
        return self._given_up(trip, standing, Setback(finding, passing=finding.state == "failed"))

    def during(self, rest: Rest, trip: Trip) -> list[Outcome]:
        """Says why they are not checked. They are due again when the rest ends, if not sooner."""
        reason = f"The host is being left alone. {rest.reason}"
        if not trip.source:
            return [RobotsRead(trip.visits[0], robots.unreachable(trip.first, reason, rest.until))]
        finding = Finding(state="failed" if rest.trouble == "failing" else "blocked", reason=reason)
        now = clock.now()
        return [
            self._checked(
                trip, v, finding, v.memo, min(rest.until, timing.next_check(v.id, now, self._interval))
            )
            for v in trip.visits
        ]

    async def _read(
        self, trip: Trip, source: Source, standing: Standing, turn: Turn, response: Response
    ) -> list[Outcome]:
        setback = answers.of_status(response) if response.status >= 300 else None
        wait = float(response.retry_after or 0)
        if setback and setback.trouble:
            # Before the body is read, which may wait for a parser.
            standing.suffer(turn, setback.trouble, setback.finding.reason or "", wait)
        if response.cut:
            setback = setback or answers.of_cut(response, self._settings.timeout)
            return self._set_back(trip, standing, turn, setback, wait)

        explores = any(not v.errand and v.depth < self._settings.discover_depth for v in trip.visits)
        urls = [visit.url for visit in trip.visits]
        report = await source.read(urls, trip.request.url, response, self._settings.discover * explores)
        wait = max(wait, report.wait or 0)
        if not report.findings:
            return self._set_back(trip, standing, turn, setback or answers.of_status(response), wait)
        lead = report.findings[0]
        if setback and lead.state == "failed":
            return self._set_back(trip, standing, turn, Setback(lead, "failing", passing=True), wait)
        if lead.state == "blocked":
            blocked = answers.of_block(lead.reason or "The shop shows a bot check.")
            return self._set_back(trip, standing, turn, blocked, wait)

        standing.succeed(turn, report.wait)
        remembers = source.batch == 1 and lead.state != "failed"
        memo = answers.memo_of(response, self._key(trip), clock.now()) if remembers else None
        return [self._checked(trip, *each, memo) for each in zip(trip.visits, report.findings, strict=True)]

    async def _read_robots(
        self, trip: Trip, standing: Standing, turn: Turn, response: Response
    ) -> list[Outcome]:
        if setback := answers.of_robots(response, self._settings.timeout):
            return self._set_back(trip, standing, turn, setback, response.retry_after)
        return [RobotsRead(trip.visits[0], await robots.read(trip.first, response))]

    async def _redirected(self, trip: Trip, standing: Standing, response: Response) -> list[Outcome]:
        """The next request is made like any other: by the crawler that holds its host, in its turn."""
        visit = trip.visits[0]
        try:
            url = answers.destination(trip.first, trip.request.url, visit.hops, response, self._core.guard)
        except BadRedirect as bad:
            if bad.endless and not trip.source:
                return [RobotsRead(visit, await robots.read(trip.first, None))]
            return self._given_up(trip, standing, Setback(bad.finding))
        return [Move(visit.id, host_of(url), url, visit.hops + 1, visit.failures)]

    def _set_back(
        self, trip: Trip, standing: Standing, turn: Turn, setback: Setback, wait: float | None = None
    ) -> list[Outcome]:
        if setback.trouble:
            standing.suffer(turn, setback.trouble, setback.finding.reason or "", wait)
        elif setback.finding.state == "not_found":
            standing.succeed(turn, None)
        lead = trip.visits[0]
        somebody_waits = lead.errand == "read" and setback.trouble
        if setback.repeat and lead.failures < _REPEATS and not somebody_waits:
            return [Move(v.id, v.host, v.via, v.hops, v.failures + 1) for v in trip.visits]
        return self._given_up(trip, standing, setback)

    def _given_up(self, trip: Trip, standing: Standing, setback: Setback) -> list[Outcome]:
        now, finding = clock.now(), setback.finding
        rests_until = max(standing.rest.until if standing.rest else 0, now)
        if not trip.source:
            # Long enough for the host's products to learn of it.
            lasts = min(_ROBOTS_RETRY, self._interval) + round((2 * standing.pace.gap + 1) * clock.SECOND)
            file = robots.unreachable(trip.first, finding.reason or "", rests_until + lasts)
            return [RobotsRead(trip.visits[0], file)]
        # The host's other products go first after its rest, in case this page alone is at fault.
        earliest = rests_until + min(rests_until - now, timing.LONG_REST) if setback.trouble else now
        outcomes: list[Outcome] = []
        for visit in trip.visits:
            if setback.passing:
                due_at = timing.next_try(visit.id, now, self._interval, visit.failures)
            else:
                due_at = timing.next_check(visit.id, now, self._interval)
            memo = None if finding.state == "not_found" else visit.memo
            outcomes.append(
                self._checked(trip, visit, finding, memo, max(due_at, earliest), visit.failures + 1)
            )
        return outcomes

    def after_crash(self, trip: Trip, standing: Standing) -> list[Outcome]:
        return self._given_up(trip, standing, Setback(failed("The check failed; the server's log has why.")))

    def _checked(
        self,
        trip: Trip,
        visit: Visit,
        finding: Finding | None,
        memo: Memo | None,
        due_at: int | None = None,
        failures: int = 0,
    ) -> Checked:
        now = clock.now()
        due_at = due_at or timing.next_check(visit.id, now, self._interval)
        home = host_of(trip.first) if visit.via else visit.host
        moved_to = answers.moved_to(trip.first, trip.request.url) if visit.via else None
        return Checked(visit, finding, now, Done(visit.id, home, due_at, failures, memo), moved_to)

    def _key(self, trip: Trip) -> int:
        return zlib.crc32(trip.request.url.encode(), self._way_of_reading)

    @cached_property
    def _way_of_reading(self) -> int:
        settings = self._settings
        selectors = {name: host.selector for name, host in settings.hosts.items()}
        return zlib.crc32(msgspec.json.encode([selectors, settings.apis, settings.discover]))

    def _open(self, *, trusted: bool) -> Getter:
        self._getters[trusted] = Getter(
            guard=None if trusted else self._core.guard,
            user_agent=_user_agent(self._core.settings),
            timeout=self._settings.timeout,
            connections=2 * self._settings.concurrency,
            extra_roots=self._extra_roots,
        )
        return self._getters[trusted]
