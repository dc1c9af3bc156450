"""The decorators that make a public method of one that returns `Steps`, `Pages` or a `JobRequest`.

What the method then is, and what a type checker takes it for, depends on the client that it is looked up on. On the
class, it is the function as written, so one method can take another's steps: `Sessions.session(self, uid)`.
"""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import partial, update_wrapper, wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from backstory.client.answers import Job
from backstory.client.drivers import Awaiting, Blocking
from backstory.client.steps import Item, JobRequest, Pages, Result, Steps

Arguments = ParamSpec("Arguments")
Accepted = TypeVar("Accepted")
Awaited = Coroutine[Any, Any, Result]


class route(Generic[Arguments, Result]):
    """For a method that answers at once."""

    def __init__(self, method: Callable[Concatenate[Any, Arguments], Steps[Result]]) -> None:
        self._method = method

    @overload
    def __get__(self, client: None, owner: type) -> Callable[Concatenate[Any, Arguments], Steps[Result]]: ...
    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[Arguments, Result]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[Arguments, Awaited[Result]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self._method if client is None else client._bind(self._method.__get__(client))


class paged_route(Generic[Arguments, Item]):
    """For a method that yields a listing's items, and fetches its pages as it goes."""

    def __init__(self, method: Callable[Concatenate[Any, Arguments], Pages[Item]]) -> None:
        self._method = method

    @overload
    def __get__(self, client: None, owner: type) -> Callable[Concatenate[Any, Arguments], Pages[Item]]: ...
    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[Arguments, Iterator[Item]]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[Arguments, AsyncIterator[Item]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        if client is None:
            return self._method
        method = self._method.__get__(client)
        return wraps(method)(lambda *args, **kwargs: client._iterate(method(*args, **kwargs)))


class JobCall(Generic[Arguments, Result, Accepted]):
    """Call it to wait for the job's result, or use `submit` to get the job as soon as it is accepted."""

    def __init__(self, client: Any, describe: Callable[Arguments, Any]) -> None:
        update_wrapper(self, describe)
        self._finish: Callable[..., Result] = partial(client._bind(client._finish_job), describe)
        self._submit: Callable[..., Accepted] = partial(client._bind(client._submit_job), describe)

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return self._finish(*args, **kwargs)

    def submit(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Accepted:
        return self._submit(*args, **kwargs)


Described = JobRequest[Result] | Steps[JobRequest[Result]]


class job_route(Generic[Arguments, Result]):
    """For a method that describes a job's request. It may take steps to do so."""

    def __init__(self, describe: Callable[Concatenate[Any, Arguments], Described[Result]]) -> None:
        self._describe = describe

    @overload
    def __get__(self, client: None, owner: type) -> Callable[Concatenate[Any, Arguments], Described[Result]]: ...
    @overload
    def __get__(self, client: Blocking, owner: type) -> JobCall[Arguments, Result, Job]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> JobCall[Arguments, Awaited[Result], Awaited[Job]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self._describe if client is None else JobCall(client, self._describe.__get__(client))
