"""One command on several GPUs or machines.

The first worker leads: it alone reads, decides and writes, just as a single process does. The others wait for
it to `share` out items, or to call a function `together` with them. So no system needs to know of workers.
"""

import gc
import os
import secrets
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any, NoReturn, TypeVar

from toolkit.base.console import note, stderr
from toolkit.base.errors import ToolkitError, first_line
from toolkit.sources.editions import chosen_edition, use_edition
from toolkit.tables import current_hints, use_hints
from toolkit.tables.hints import Hints
from toolkit.task.edition import Edition

Item = TypeVar("Item")
Result = TypeVar("Result")

_MEETING = "TOOLKIT_MEETING"  # the file through which the workers of `devices` find each other
_PLACE = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
_LOST = "A worker stopped. What was finished is kept: the same command resumes, with any number of workers."
_JOINING = timedelta(minutes=10)
_LOOPBACK = "127.0.0.1"


@dataclass
class _Task:
    """A function for another worker, with the edition and the table hints that the first one follows."""

    work: Callable[[Any], Any]
    edition: Edition | None = field(default_factory=chosen_edition)
    hints: Hints = field(default_factory=current_hints)

    def __call__(self, item: object) -> object:
        with use_edition(self.edition), use_hints(*self.hints):
            return self.work(item)


class _Team:
    """The workers meet through torch.distributed's store, and then each has a connection to the first."""

    def __init__(self, place: dict[str, str], children: Sequence[subprocess.Popen]) -> None:
        import torch
        import torch.distributed as dist

        self.place, self.jobs, self.on_nccl = place, 0, False
        self.free = True  # whether the others wait for this one; so work inside shared work stays local
        self.rank, self.size = int(place.get("RANK", 0)), int(place["WORLD_SIZE"])
        self.others = range(1, self.size)
        if torch.cuda.is_available():
            torch.cuda.set_device(int(place.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
        try:
            if _MEETING in place:
                store: Any = dist.FileStore(place[_MEETING])
                store.set_timeout(_JOINING)
                store.add("started", 1)
                while store.add("started", 0) <= len(children):
                    if any(child.poll() is not None for child in children):
                        raise ToolkitError(_LOST)
                    time.sleep(0.02)
            else:
                store, _, _ = next(dist.rendezvous("env://", self.rank, self.size, timeout=_JOINING))
            # torchrun keeps its store when it restarts the workers.
            self.store = dist.PrefixStore(f"toolkit{os.environ.get('TORCHELASTIC_RESTART_COUNT')}", store)
            self.connections = self._connect() if self.rank else self._accept()
        except (ValueError, RuntimeError, OSError, EOFError) as error:
            raise ToolkitError(
                f"Cannot meet the other {self.size - 1} workers ({first_line(error)}). Start them with "
                "torchrun or accelerate launch, or unset WORLD_SIZE to work alone."
            ) from error

        for child in children:
            Thread(target=self._watch, args=(child,), daemon=True).start()

    def _watch(self, child: subprocess.Popen) -> None:
        """NCCL does not notice a death, and would wait for an hour. Launchers end their workers likewise."""
        child.wait()
        if self.on_nccl:
            print(f"Error: {_LOST}", file=sys.stderr, flush=True)
            os._exit(1)

    def _accept(self) -> dict[int, Any]:
        from multiprocessing import AuthenticationError
        from multiprocessing.connection import Listener

        is_one_machine = self.place.get("LOCAL_WORLD_SIZE") == str(self.size)
        host = _LOOPBACK if is_one_machine else os.environ["MASTER_ADDR"]
        key, connections = secrets.token_hex(), dict[int, Any]()
        with Listener(
            (host if is_one_machine else "", 0), backlog=self.size, authkey=key.encode()
        ) as listener:
            self.store.set("address", f"{host} {listener.address[1]} {key}")
            self.store.wait([f"arrived{peer}" for peer in self.others], _JOINING)
            while len(connections) < len(self.others):
                with suppress(AuthenticationError):
                    connection = listener.accept()
                    connections[connection.recv()] = connection
        return connections

    def _connect(self) -> dict[int, Any]:
        from multiprocessing.connection import Client

        host, port, key = self.store.get("address").decode().split()
        self.store.set(f"arrived{self.rank}", "")
        connection = Client((host, int(port)), authkey=key.encode())
        connection.send(self.rank)
        return {0: connection}

    def send(self, peer: int, message: object) -> None:
        try:
            self.connections[peer].send(message)
        except OSError as error:
            raise ToolkitError(_LOST) from error

    def receive(self, peer: int) -> Any:
        try:
            return self.connections[peer].recv()
        except (EOFError, OSError) as error:
            raise ToolkitError(_LOST) from error


_team: _Team | None = None


@contextmanager
def team(devices: int | str | None = None) -> Iterator[None]:
    """Let `run`, `score` and `train` use several workers inside this block, which only the first one enters.

    Under torchrun or accelerate launch, those are the launcher's processes, and all but the first exit when the
    block ends. Otherwise `devices` starts them on this machine: a number, or "all" for one on each GPU.
    """
    global _team
    if devices is not None and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise ToolkitError("The launcher has started the workers already. Leave out --devices.")
    with _environment({}), ExitStack() as stack:
        size = 1 if devices is None else _count(str(devices))
        children = _start(size, stack) if size > 1 else []
        place = _hide_launcher()
        if int(place.get("WORLD_SIZE", 1)) == 1:
            yield
            return
        if _MEETING in place and not children:
            Thread(target=_end_with_input, daemon=True).start()
        crew = _Team(place, children)
        _team, crew.free = crew, not crew.rank
        try:
            if crew.rank:
                _serve(crew)
            note(f"{crew.size} workers are ready.")
            yield
        finally:
            _team = None
            if crew.free:
                for peer in crew.others:
                    with suppress(ToolkitError):
                        crew.send(peer, None)
                for child in children:  # so that they close their files
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(30)
            for connection in crew.connections.values():
                connection.close()


def share(
    work: Callable[[Item], Result], items: Sequence[Item], elsewhere: Callable[[Item], Result] | None = None
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with `work(item)`, as they finish. Put the costliest first: a free worker takes the next.

    Each other worker gets one copy of `work`, or of `elsewhere` where that cannot be pickled.
    After a failure, the items under way are still yielded.
    """
    if not (_team and _team.free):
        yield from ((item, work(item)) for item in items)
        return
    crew, task, waiting = _team, _Task(elsewhere or work), deque(items)
    finished = deque[tuple[Item, Result]]()
    failures: list[Exception] = []

    def take() -> Iterator[Item]:
        with suppress(IndexError):
            while not failures:
                yield waiting.popleft()

    def feed(peer: int) -> None:
        try:
            for number, item in enumerate(take()):
                crew.send(peer, (None if number else task, item))
                if isinstance(result := crew.receive(peer), ToolkitError):
                    raise result
                finished.append((item, result))
        except Exception as error:
            failures.append(error)

    def drain() -> Iterator[tuple[Item, Result]]:
        while finished:
            yield finished.popleft()

    threads = [Thread(target=feed, args=(peer,), daemon=True) for peer in crew.others]
    crew.free = False
    for thread in threads:
        thread.start()
    try:
        for item in take():
            try:
                finished.append((item, work(item)))
            except ToolkitError as error:
                failures.append(error)
            yield from drain()
        for thread in threads:
            while thread.is_alive():
                thread.join(1)
                yield from drain()
    finally:
        waiting.clear()
        for thread in threads:
            thread.join()
        crew.free = True
    yield from drain()
    if failures:
        raise failures[0]


def together(job: Callable[[], Result], device: str) -> Result:
    """Call `job` on all workers at once, in torch.distributed's default group. Return the first one's result."""
    if not (_team and _team.free):
        with _environment({}):
            _hide_launcher()
            return job()
    import torch

    crew, backend = _team, "nccl" if device == "cuda" else "gloo"
    if device == "cuda" and int(crew.place.get("LOCAL_WORLD_SIZE", 1)) > torch.cuda.device_count():
        raise ToolkitError("Training takes a GPU for each worker. Start fewer, or use --devices all.")
    crew.free = False  # and so it stays after a failure, which leaves the others stuck
    for peer in crew.others:
        crew.send(peer, (_Task(partial(_in_group, job)), backend))
    crew.on_nccl = backend == "nccl"
    try:
        result = _in_group(job, backend)
    finally:
        crew.on_nccl = False
    for peer in crew.others:
        crew.receive(peer)
    crew.free = True
    return result


def count() -> int:
    """How many workers `share` would use now."""
    return _team.size if _team and _team.free else 1


def lost_contact(error: Exception) -> bool:
    """Whether a collective failed. gloo has no exception of its own."""
    from torch.distributed import DistError

    return isinstance(error, DistError) or "gloo" in str(error)


def _in_group(job: Callable[[], Result], backend: str) -> Result:
    import torch.distributed as dist

    assert _team
    _team.jobs += 1
    store = dist.PrefixStore(f"job{_team.jobs}", _team.store)
    try:
        with _environment(_team.place):
            dist.init_process_group(backend, None, timedelta(hours=1), _team.size, _team.rank, store)
            result = job()
            dist.destroy_process_group()
    except (ToolkitError, OSError) as error:
        if _team.rank:  # the first worker waits in a collective, where only this one's end can reach it
            sys.exit(f"Error in worker {_team.rank}: {error}")
        raise
    except RuntimeError as error:
        if lost_contact(error):
            cause = f"{_LOST}\ntorch.distributed says: {first_line(error)}"
            raise SystemExit(1) if _team.rank else ToolkitError(cause) from error
        raise
    return result


def _serve(crew: _Team) -> NoReturn:
    stderr.quiet = True
    try:
        while message := crew.receive(0):
            new_task, item = message
            if new_task:
                task = new_task
                gc.collect()  # the models of the task before
            try:
                result = task(item)
            except ToolkitError as error:
                result = error
            crew.send(0, result)
    except (ToolkitError, KeyboardInterrupt):
        sys.exit(1)  # the first worker has gone, and has said why if it could
    sys.exit(0)


def _count(devices: str) -> int:
    if devices == "all":
        import torch

        return torch.cuda.device_count()
    if not devices.isdecimal() or not 0 < int(devices) <= (os.cpu_count() or 1) * 4:
        raise ToolkitError(
            f"--devices takes `all` or a number of workers that fits this machine, not {devices!r}. "
            "CUDA_VISIBLE_DEVICES chooses among the GPUs."
        )
    return int(devices)


def _start(size: int, stack: ExitStack) -> list[subprocess.Popen]:
    """Make this process the first of `size` workers. They meet in a private folder, and talk over loopback."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, threads // size))
    stack.callback(torch.set_num_threads, threads)
    os.environ.update(
        {_MEETING: str(Path(stack.enter_context(TemporaryDirectory()), "meeting"))},
        WORLD_SIZE=str(size),
        LOCAL_WORLD_SIZE=str(size),
        OMP_NUM_THREADS=str(torch.get_num_threads()),
    )
    if sys.platform != "win32":  # Windows has no name for its loopback interface
        os.environ.update(
            GLOO_SOCKET_IFNAME="lo0" if sys.platform == "darwin" else "lo", NCCL_SOCKET_IFNAME="lo"
        )
    command, children = [sys.executable, "-P", "-m", "toolkit", "worker"], []
    for rank in map(str, range(1, size)):
        own = {"RANK": rank, "LOCAL_RANK": rank, "PYTHONPATH": os.pathsep.join(sys.path)}
        children.append(
            stack.enter_context(subprocess.Popen(command, env=os.environ | own, stdin=subprocess.PIPE))
        )
    os.environ.update(RANK="0", LOCAL_RANK="0")
    return children


def _end_with_input() -> None:
    """Standard input closes when the first worker leaves its block, or dies."""
    os.read(0, 1)
    os._exit(1)


def _hide_launcher() -> dict[str, str]:
    """Return this worker's place. Libraries that saw it would wait for the others, or override our precision."""
    for key in [key for key in os.environ if key.startswith(("ACCELERATE_", "FSDP_"))]:
        del os.environ[key]
    return {key: os.environ.pop(key) for key in (*_PLACE, _MEETING) if key in os.environ}


@contextmanager
def _environment(added: dict[str, str]) -> Iterator[None]:
    """Undo whatever the block does to the environment."""
    before = dict(os.environ)
    os.environ.update(added)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
