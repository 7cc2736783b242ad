"""What a dispatch in Python is given at each instant."""

import heapq
import operator
from collections.abc import Iterable
from functools import cached_property
from typing import SupportsIndex

import numpy as np

from gpuacs.backends.stepping import RUNNING, WAITING, Stepper
from gpuacs.build.problem import Problem
from gpuacs.engine.codes import END_OF_TIME, Stream
from gpuacs.engine.requests import is_elastic
from gpuacs.scale import SECOND
from gpuacs.scheduling.requests import Request, Requests, RequestTable
from gpuacs.scheduling.servers import Server, Servers
from gpuacs.workload.generator import Random


class State:
    """The run as its scheduler knows it, and all that the scheduler may do.

    Attributes:
        now: The time, in seconds.
    """

    def __init__(self, problem: Problem, stepper: Stepper) -> None:
        self.now = 0.0
        self._problem, self._stepper = problem, stepper
        self._table = RequestTable(problem, stepper.world)
        self._request = self._table.requests().__getitem__
        self._wakings: list[int] = []  # a heap

    @property
    def queue(self) -> Requests:
        """A new list of the waiting requests, in the order of `scheduler.queue`."""
        stepper = self._stepper
        if not (length := stepper.words[WAITING]):
            return Requests()
        stepper.list_waiting(0)
        return Requests(map(self._request, stepper.listed[:length]))

    @property
    def running(self) -> Requests:
        """A new list of the running requests, in order of arrival."""
        stepper = self._stepper
        return Requests(map(self._request, sorted(stepper.heap[: stepper.words[RUNNING]])))

    @cached_property
    def servers(self) -> Servers:
        run = self._problem, self._stepper.world
        return Servers(Server(number, run) for number in range(run[1].cluster.servers))

    @cached_property
    def random(self) -> np.random.Generator:
        """A generator that the scenario's seed fixes, and that nothing else draws from."""
        return np.random.Generator(Random(self._problem.seed).bits(Stream.DISPATCH))

    def start(
        self,
        request: SupportsIndex,
        servers: SupportsIndex | Iterable[SupportsIndex] | None = None,
    ) -> bool:
        """Try to start a waiting request, and return whether it started.

        Args:
            request: The request, or its number.
            servers: A server or its number for each pod, or one for them all. Without them, the
                scenario's placement chooses.
        """
        number = request.number if type(request) is Request else operator.index(request)
        if servers is None or not self._stepper.is_waiting(number):
            return self._stepper.start(number)
        return self._stepper.start(number, self._checked(self._request(number), servers))

    def _checked(
        self, request: Request, servers: SupportsIndex | Iterable[SupportsIndex]
    ) -> list[int]:
        world = self._stepper.world
        listed = servers if isinstance(servers, Iterable) else [servers] * request.pods
        numbers = list(map(operator.index, listed))
        if len(numbers) != request.pods:
            raise ValueError(f"{len(numbers)} servers are given for {request.pods} pods")
        if unknown := [each for each in numbers if not 0 <= each < world.cluster.servers]:
            last = world.cluster.servers - 1
            raise ValueError(f"there is no server {unknown[0]}; they are numbered 0 to {last}")
        if is_elastic(world, request.number):
            raise ValueError("an elastic job's servers are found with its bandwidth; give none")
        return numbers

    def preempt(self, request: SupportsIndex) -> None:
        """Stop a running request. `scheduler.preemption` says what becomes of it and its work."""
        self._stepper.preempt(operator.index(request))

    def reject(self, request: SupportsIndex) -> None:
        """Reject a waiting request for good."""
        self._stepper.reject(operator.index(request))

    def wake_at(self, time: float) -> None:
        """Ask to be called at this time too, in seconds. One that is not to come is ignored."""
        if time != time:
            raise ValueError("the time is NaN")
        if self.now < time < END_OF_TIME / SECOND:
            ticks = round(time * SECOND)
            ticks = max(ticks + (ticks / SECOND < time), self._table.now + 1)
            heapq.heappush(self._wakings, ticks)
