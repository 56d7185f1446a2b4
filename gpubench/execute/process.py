"""The parent's end of a worker: starts it, asks it things, and says why it died."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, cast

import cloudpickle
import psutil

from gpubench.execute.staging import Staged
from gpubench.plan.jobs import Job, Method
from gpubench.results.schema import Status

_TICK_SECONDS = 0.05
_OWN_SIGNAL_SECONDS = 0.3
_TIDY_SECONDS = 2
_LOG_TAIL_BYTES = 600
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
# With these, work that is meant for a GPU would run on the CPU.
_EMULATION_VARIABLES = ("TRITON_INTERPRET", "NUMBA_ENABLE_CUDASIM", "PYTORCH_ENABLE_MPS_FALLBACK")
# By default glibc returns a step's buffers to the system and faults them in again at the next,
# which can double eager torch's time. That would flatter every speed-up over it.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(2**30)}


class Fault(Exception):
    """A request that ended in an error, a time-out or the worker's death."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status, self.reason = status, reason


if sys.platform == "win32":

    class _ProcessGroup:
        """A worker and what it starts, out of the reach of Ctrl-C, which is the parent's."""

        def __init__(self, inherited: int | str) -> None:
            self.options: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}

        def end(self, worker: subprocess.Popen[bytes]) -> None:
            children = []
            with suppress(psutil.Error):
                children = psutil.Process(worker.pid).children(recursive=True)
            for child in children:
                with suppress(psutil.Error):
                    # joblib's tracker removes the others' temporary files, and then ends.
                    if "resource_tracker" not in " ".join(child.cmdline()):
                        child.kill()
            worker.kill()

else:

    class _ProcessGroup:
        """A worker and what it starts, as a process group, which also keeps Ctrl-C from them.

        The group's leader kills it when the parent's end of a pipe closes. That needs no GIL and
        no working parent, so it holds for a worker deep in compiled code and for `kill -9`.
        SIGTERM comes first: the resource trackers of joblib and multiprocessing outlive it, to
        remove the shared memory and temporary files of the others.
        """

        def __init__(self, inherited: int | str) -> None:
            script = (
                "trap '' TERM; read line; kill -s TERM 0; "
                f"read line || sleep {_TIDY_SECONDS}; kill -s KILL 0"
            )
            self._leader = subprocess.Popen(
                ["/bin/sh", "-c", script],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )
            self.options: dict[str, Any] = {
                "process_group": self._leader.pid,
                "pass_fds": [inherited],
            }

        def end(self, worker: subprocess.Popen[bytes]) -> None:
            worker.kill()
            worker.wait()
            with suppress(OSError):
                cast(IO[bytes], self._leader.stdin).write(b"\n")
            deadline = time.monotonic() + _TIDY_SECONDS
            while any(map(self._is_led, psutil.pids())) and time.monotonic() < deadline:
                time.sleep(_TICK_SECONDS)
            self._leader.communicate(b"\n")

        def _is_led(self, pid: int) -> bool:
            with suppress(OSError, psutil.Error):
                if pid != self._leader.pid and os.getpgid(pid) == self._leader.pid:
                    return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
            return False


class Worker:
    """A fresh interpreter. It never imports the user's script, which so needs no main guard."""

    def __init__(self, job: Job, source: Staged, method: Method) -> None:
        pickled_job = cloudpickle.dumps(job)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._group = _ProcessGroup(source.file)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "gpubench.execute.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=_environment(job.case.threads),
            **self._group.options,
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()
        self.alive = True
        self._send("take", pickled_job, source, method)

    def ask(
        self,
        name: str,
        *arguments: object,
        timeout: float | None = None,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
        on_tick: Callable[[], None] = lambda: None,
    ) -> Any:
        """The worker's answer. `on_tick` is called now and then until it comes."""
        self._send(name, *arguments)
        start = time.monotonic()
        while True:
            try:
                kind, value = self._replies.get(timeout=_TICK_SECONDS)
            except queue.Empty:
                # A process that the model forked may hold the pipe open after a crash.
                kind, value = "tick" if self._process.poll() is None else "closed", None
            if kind == "result":
                return value
            if kind == "error":
                raise Fault(*value)
            if kind == "closed":
                raise self._post_mortem()
            if kind == "progress":
                on_progress(*value)
            on_tick()
            if timeout is not None and time.monotonic() - start > timeout:
                self.stop()
                raise Fault("timeout", f"not done after {timeout:g} s")

    def stop(self) -> None:
        """End the worker and whatever it started. It holds nothing that needs saving."""
        if not self.alive:
            return
        self._group.end(self._process)
        self._process.wait()
        self.alive = False
        with suppress(OSError):
            self._requests.close()
        self._log.close()

    def _send(self, name: str, *arguments: object) -> None:
        with suppress(OSError):  # A dead worker shows when its answer is awaited.
            self._requests.write(pickle.dumps((name, arguments)))
            self._requests.flush()

    def _listen(self) -> None:
        with cast(IO[bytes], self._process.stdout) as replies:
            try:
                while True:
                    self._replies.put(pickle.load(replies))
            except (EOFError, pickle.UnpicklingError):
                pass
            finally:
                self._replies.put(("closed", None))

    def _post_mortem(self) -> Fault:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        code, last_words = self._process.returncode, self._last_words()
        self.stop()
        # A signal to every process, as at a shutdown, must not be stored as the case's failure.
        time.sleep(_OWN_SIGNAL_SECONDS)
        if sys.platform != "win32" and code == -signal.SIGKILL:
            return Fault("out_of_memory", "the worker was killed, as happens when memory runs out")
        if code is not None and code < 0:
            cause = f"the worker crashed: {signal.strsignal(-code)}"
        else:
            cause = f"the worker ended with exit status {code}"
        return Fault("failed", f"{cause}. {last_words}" if last_words else cause)

    def _last_words(self) -> str:
        """The end of what the worker printed."""
        size = self._log.seek(0, os.SEEK_END)
        self._log.seek(max(0, size - _LOG_TAIL_BYTES))
        return " ".join(self._log.read().decode(errors="replace").split())


def _environment(threads: int) -> dict[str, str]:
    variables = {k: v for k, v in os.environ.items() if k not in _EMULATION_VARIABLES}
    # The worker must find the modules that its parent can, a user's own among them.
    variables["PYTHONPATH"] = os.pathsep.join(str(entry) or os.curdir for entry in sys.path)
    return _ALLOCATOR | variables | dict.fromkeys(_THREAD_VARIABLES, str(threads))
