"""A job's run inside a worker, and the messages that it sends."""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Mapping
from queue import SimpleQueue
from typing import Any

from .. import _json
from .._calls import LONGEST_LINE
from .._errors import PermanentError, RunEnds
from .._job import Run
from .._running import describe_failure
from .link import Link, leave
from .streams import Printed

# How much a job may say before it asks whether the daemon has room. Only the larger amount blocks
# a coroutine that does not await, since that blocks its neighbours too.
_WINDOW = 64 << 10
_WINDOW_ON_LOOP = 8 << 20
_FOR_ANY_MESSAGE = 64

Answer = Callable[[str, Any], None]


class TooLarge(PermanentError):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} is larger than the limit of 16MiB")


class Board:
    """What the reading thread shares with the jobs."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.cancelled: set[int] = set()
        self._asking = threading.Lock()  # so that answers and questions keep one order
        self._answers: dict[int, deque[Answer]] = {}

    def ask(self, number: int, question: str, params: str, answer: Answer) -> None:
        with self._asking:
            self._answers.setdefault(number, deque()).append(answer)
            self.link.post(f'["{question}",{number},{params}]\n')
        self.link.flush()

    def deliver(self, number: int, reply: str, result: Any) -> None:
        with self._asking:
            answer = self._answers[number].popleft()
            if not self._answers[number]:
                del self._answers[number]
        answer(reply, result)


class WorkerRun(Run):
    # Most jobs need none of these, and making them would take longer than such a job.
    printed: Printed | None = None
    window = _WINDOW
    _unconfirmed = 0
    _last_child = ""
    _variables: Mapping[str, str] | None = None
    _was_cancelled = False

    def __init__(self, board: Board, number: int) -> None:
        self._board = board
        self.number = number

    def begin(self, line: str) -> Any:
        """Gives the arguments."""
        self.request_id, self.attempt, args, details = _json.decode(line)
        if details:
            self.details = details
        return args

    def succeed(self, value: Any) -> None:
        text = _json.encode(value)
        if len(text) > LONGEST_LINE:
            raise TooLarge("the result")
        self._end("done", text)

    def fail(self, error: BaseException) -> None:
        if isinstance(error, RunEnds):
            self._end("done", "null")  # the daemon knows what it has told the job
        else:
            failure = {**describe_failure(error), "too_large": isinstance(error, TooLarge)}
            self._end("failed", _json.encode(failure))

    def _end(self, kind: str, text: str) -> None:
        link = self._board.link
        if link.is_forked:
            leave(0 if kind == "done" else 1)  # or it would be a second worker
        if self.printed:
            for data in self.printed.take_rest():
                link.post(f'["output",{self.number},{data}]\n')
        if self._board.cancelled:
            self._was_cancelled = self.is_cancelled()
        self.has_ended = True
        link.post(f'["{kind}",{self.number},{text}]\n')

    def is_cancelled(self) -> bool:
        return self._was_cancelled or self.number in self._board.cancelled

    def tell(self, kind: str, text: str) -> None:
        if self._board.link.is_forked:
            return
        if len(text) > LONGEST_LINE:
            raise TooLarge("a piece of output")
        self._board.link.send(kind, self.number, text)
        self._unconfirmed += len(text) + _FOR_ANY_MESSAGE
        if self._unconfirmed >= self.window:
            self._unconfirmed = 0
            self.ask("room", "null")

    def share_loop(self) -> None:
        self.window = _WINDOW_ON_LOOP
        self.loop_thread = threading.get_ident()

    async def room(self) -> None:
        if self._unconfirmed < _WINDOW:
            return
        self._unconfirmed = 0
        loop = asyncio.get_running_loop()
        answered = asyncio.Event()

        def answer(*_: object) -> None:
            loop.call_soon_threadsafe(answered.set)

        self._board.ask(self.number, "room", "null", answer)
        await answered.wait()

    def spawn(self, head: str, args: str) -> None:
        """A child that is like the last is very seldom refused, so most get no answer."""
        params = f'{head[:-1]},"args":{args}}}'
        if head == self._last_child and self._unconfirmed + len(params) < _WINDOW // 2:
            self.tell("child", params)
            return
        self._last_child = ""
        self._unconfirmed = 0
        self.ask("job.spawn", params)
        self._last_child = head

    def ask(self, method: str, params: str) -> Any:
        if self._board.link.is_forked:
            raise PermanentError("a forked process cannot speak for its job")
        if len(params) > LONGEST_LINE:
            raise TooLarge("a checkpoint or a child")
        answers: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        self._board.ask(
            self.number, method, params, lambda reply, result: answers.put((reply, result)))
        reply, result = answers.get()
        if reply == "run_ends":
            raise RunEnds
        if reply == "refused":
            raise PermanentError(result)
        return result

    def variables(self) -> Mapping[str, str]:
        if self._variables is None:
            answer = self.ask("token", "{}")
            self._variables = {"JOBMILL_SOCKET": answer["socket"], "JOBMILL_TOKEN": answer["token"]}
        return self._variables

    def is_forked(self) -> bool:
        return self._board.link.is_forked
