from crawled import crawl, serve  # noqa: F401

from embedded import embed  # noqa: F401
