"""Run the search's independent tasks on all cores.

Workers are fresh interpreters on pipes. Unlike those of `multiprocessing`, they never import the
user's script, so it needs no guard.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Self, TypeVar

from liftwise.learning.structure.fitting import Setting
from liftwise.limits import CLOCK, Budget, core_count

_Result = TypeVar("_Result")
_SECONDS_ALONE = 0.5  # A search that ends sooner would not repay starting the workers.
_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from liftwise.learning.structure.workers import serve; serve()"
)
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def serve() -> None:
    """Answer each task with its results and then None. End when the parent's pipe closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    census, deviation, seconds, megabytes = pickle.load(sys.stdin.buffer)
    setting = Setting(census, deviation, Budget(seconds, megabytes))
    while True:
        work, task = pickle.load(sys.stdin.buffer)
        for result in work(setting, *task):
            _send(sys.stdout.buffer, result)
        _send(sys.stdout.buffer, None)


def _send(pipe: Any, message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


class _Worker:
    def __init__(self, setting: Setting, inbox: "queue.Queue[tuple[_Worker, Any]]") -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD,
        )
        self._listener = threading.Thread(target=self._listen, args=[inbox], daemon=True)
        self._listener.start()
        budget = setting.budget
        self._greetings = [sys.path, (*setting[:2], budget.seconds_left, budget.megabytes)]

    def assign(self, work: Callable[..., Any], task: tuple[Any, ...]) -> None:
        with suppress(OSError):  # The listener reports a worker that has died.
            for message in [*self._greetings, (work, task)]:
                _send(self._process.stdin, message)
        self._greetings = []

    def _listen(self, inbox: "queue.Queue[tuple[_Worker, Any]]") -> None:
        assert self._process.stdout
        try:
            while True:
                inbox.put((self, pickle.load(self._process.stdout)))
        except (EOFError, pickle.UnpicklingError) as end:
            inbox.put((self, end))

    def stop(self) -> None:
        self._process.kill()
        self._listener.join()
        with suppress(OSError), self._process:
            pass


class Workers:
    """No worker outlives the `with` block."""

    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._began = CLOCK.now()
        self._inbox: queue.Queue[tuple[_Worker, Any]] = queue.Queue()
        self._started: list[_Worker] = []
        self._idle: list[_Worker] = []
        self._most = core_count() if sys.executable and not hasattr(sys, "frozen") else 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        for worker in self._started:
            worker.stop()

    def results(
        self, work: Callable[..., Iterator[_Result]], tasks: Sequence[tuple[Any, ...]], name: str
    ) -> Iterator[tuple[int, _Result]]:
        """All that `work(setting, *task)` yields, with the task's number, as it comes."""
        waiting, busy = deque(range(len(tasks))), dict[_Worker, int]()
        while waiting or busy:
            self._setting.budget.check(name, len(tasks) - len(waiting) - len(busy), len(tasks))
            if waiting and (worker := self._available()):
                busy[worker] = waiting.popleft()
                worker.assign(work, tasks[busy[worker]])
            elif not busy:
                number = waiting.popleft()
                yield from ((number, result) for result in work(self._setting, *tasks[number]))
            else:
                with suppress(queue.Empty):
                    worker, message = self._inbox.get(timeout=0.1)
                    if isinstance(message, Exception):
                        # Done again here, the task either succeeds or raises the true error.
                        waiting.extendleft([busy.pop(worker)] if worker in busy else [])
                        self._most = 0
                    elif message is None:
                        del busy[worker]
                        self._idle.append(worker)
                    else:
                        yield busy[worker], message

    def _available(self) -> _Worker | None:
        if self._most < 2 or CLOCK.now() - self._began < _SECONDS_ALONE:
            return None
        if not self._idle and len(self._started) < self._most:
            try:
                self._started.append(_Worker(self._setting, self._inbox))
            except OSError:
                self._most = 0
                return None
            return self._started[-1]
        return self._idle.pop() if self._idle else None
