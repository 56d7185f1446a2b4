"""The process that one case runs in: `python -m gpubench.execute.worker`.

It reads pickled (name, arguments) requests from stdin. The first, "take", brings the case. It
answers each of the others on stdout, with any number of ("progress", ..) messages and then
one ("result", ..) or ("error", ..).
"""

import os
import pickle
import queue
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from gpubench.errors import UnavailableError

_LONGEST_REASON = 2000
# torch, CuPy and RMM each have classes of their own for this, but say it alike.
_NO_MEMORY = (
    "out of memory",
    "outofmemory",
    "bad_alloc",
    "can't allocate memory",
    "not enough memory",
)


def main() -> None:
    requests, replies = _take_pipes()
    with suppress(OSError):
        # When memory runs out, Linux should take the case and spare the run.
        Path("/proc/self/oom_score_adj").write_text("1000", "ascii")
    inbox: queue.SimpleQueue[tuple[str, tuple[Any, ...]]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    sending = threading.Lock()

    def send(kind: str, value: object) -> None:
        message = pickle.dumps((kind, value))
        with sending:
            replies.write(message)
            replies.flush()

    from gpubench.execute import process_pools, staging
    from gpubench.execute.bench import Bench

    while True:
        name, arguments = inbox.get()
        try:
            if name == "take":
                pickled_job, source, method = arguments
                job = pickle.loads(pickled_job)
                process_pools.share(job.case.threads)
                bench = Bench(
                    job, staging.attach(source), method, lambda *steps: send("progress", steps)
                )
            else:
                send("result", getattr(bench, name)(*arguments))
        except Exception as error:
            send("error", diagnose(error))


def diagnose(error: Exception) -> tuple[str, str]:
    """The status and the reason that a row gives for `error`."""
    if isinstance(error, UnavailableError):
        return "skipped", str(error)
    reason = "".join(traceback.format_exception_only(error)).strip()[:_LONGEST_REASON]
    if isinstance(error, MemoryError) or any(sign in reason.lower() for sign in _NO_MEMORY):
        return "out_of_memory", reason
    places = traceback.extract_tb(error.__traceback__)
    where = f" ({Path(places[-1].filename).name}, line {places[-1].lineno})" if places else ""
    return "failed", reason + where


def _take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Move the conversation off stdin and stdout, where a library might read or print."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def _listen(requests: IO[bytes], inbox: queue.SimpleQueue[Any]) -> None:
    """Pass requests on, and end the process when the parent's end of the pipe closes."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
