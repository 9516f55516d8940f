"""How one body of logic serves both clients.

A method is written once, as a generator that does no I/O: it yields a request to be sent, or seconds to be
slept. Each client carries those steps out in its own way, and the two descriptors here tell a type checker
what comes of that.
"""

from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterator
from dataclasses import dataclass
from functools import update_wrapper
from types import MethodType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

import httpx

from tidings.client.models import Page

if TYPE_CHECKING:
    from tidings.client.clients import AsyncTidings, Tidings

P = ParamSpec("P")
T = TypeVar("T")

# A request is answered with its response, or with its failure thrown in.
Steps = Generator[httpx.Request | float, httpx.Response, T]

LARGEST_PAGE = 1000


@dataclass
class Pager(Generic[T]):
    """A place in a list. `fetch` takes a page's size and its cursor."""

    fetch: Callable[[int, str | None], Steps[Page[T]]]
    wanted: int | None
    cursor: str | None = None
    ended: bool = False

    def next_items(self) -> Steps[list[T]]:
        """Empty only at the end of the list, though a page of it may be empty sooner."""
        items: list[T] = []
        while not items and not self.ended and self.wanted != 0:
            page = yield from self.fetch(min(self.wanted or LARGEST_PAGE, LARGEST_PAGE), self.cursor)
            items, self.cursor, self.ended = page.items[: self.wanted], page.next, page.next is None
        if self.wanted is not None:
            self.wanted -= len(items)
        return items


def _bound(client: object, plan: Callable[..., Any], carry_out: Callable[[Any], Any]) -> MethodType:
    def method(client: object, /, *args: Any, **kwargs: Any) -> Any:
        return carry_out(plan(client, *args, **kwargs))

    return MethodType(update_wrapper(method, plan), client)


class operation(Generic[P, T]):
    """A method that returns its result from `Tidings`, and is awaited on `AsyncTidings`."""

    def __init__(self, plan: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        self._plan, self.__doc__ = plan, plan.__doc__

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    @overload
    def __get__(self, client: "Tidings", owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: "AsyncTidings", owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self if client is None else _bound(client, self._plan, client._run)


class listing(Generic[P, T]):
    """A method that gives an iterator from `Tidings`, and an async iterator from `AsyncTidings`."""

    def __init__(self, plan: Callable[Concatenate[Any, P], Pager[T]]) -> None:
        self._plan, self.__doc__ = plan, plan.__doc__

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    @overload
    def __get__(self, client: "Tidings", owner: type) -> Callable[P, Iterator[T]]: ...
    @overload
    def __get__(self, client: "AsyncTidings", owner: type) -> Callable[P, AsyncIterator[T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self if client is None else _bound(client, self._plan, client._iterate)
