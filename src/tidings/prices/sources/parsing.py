"""The work of parsing an answer, and as a program the process that does it for large ones."""

import resource
import signal
import sys
from contextlib import suppress
from typing import ClassVar

import msgspec

from tidings.prices import reader
from tidings.prices.sources.contract import Finding, failed
from tidings.settings.crawler import JsonApi

LENGTH_BYTES = 4
CPU_SECONDS = 3
_MAX_MEMORY = 2 << 30


class PageJob(msgspec.Struct, tag=True, array_like=True, gc=False):
    body: bytes
    url: str
    selector: str | None
    charset: str | None
    related: int

    parser: ClassVar = "tidings.prices.reader.verdict"

    def run(self) -> Finding:
        from tidings.prices.reader.verdict import read_page  # Slow to load, and many servers crawl nothing.

        if b"\0" in self.body[:512] and not self.body.startswith((b"\xff\xfe", b"\xfe\xff")):
            return failed("The answer is not an HTML page. Use the address of the product's page.")
        reading = read_page(self.body, self.url, selector=self.selector, charset=self.charset)
        # A missing page's links are to anything but related products.
        lists_others = self.related and reading.state not in ("blocked", "not_found")
        return Finding(
            state=reading.state,
            amount=reading.amount,
            currency=reading.currency,
            title=reading.title and reading.title.replace("\0", ""),
            available=reading.available,
            confident=reading.confident,
            source=reading.source,
            place=reading.place,
            reason=None if reading.state == "ok" else reading.source or None,
            related=reader.product_links(self.body, self.url, self.related) if lists_others else [],
        )


class JsonJob(msgspec.Struct, tag=True, array_like=True, gc=False):
    body: bytes
    url: str
    name: str
    api: JsonApi
    parts: dict[str, str]
    related: int

    parser: ClassVar = "tidings.prices.sources.json_fields"

    def run(self) -> Finding:
        from tidings.prices.sources.json_fields import read_json

        return read_json(self.body, self.url, self.name, self.api, self.parts, self.related)


Job = PageJob | JsonJob


def framed(message: Job | Finding) -> bytes:
    encoded = msgspec.msgpack.encode(message)
    return len(encoded).to_bytes(LENGTH_BYTES) + encoded


def main() -> None:
    """Answers each job on stdin, until the server closes it or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY, _MAX_MEMORY))
    jobs, findings = sys.stdin.buffer, sys.stdout.buffer
    decode = msgspec.msgpack.Decoder(Job).decode
    while size := int.from_bytes(jobs.read(LENGTH_BYTES)):
        job = decode(jobs.read(size))
        # Its signal ends the process, even in the midst of the HTML parser's C.
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        findings.write(framed(job.run()))
        findings.flush()


if __name__ == "__main__":
    main()
