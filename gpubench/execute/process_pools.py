"""Keeps a model that starts processes through joblib within the threads of its case."""

from typing import Any

from joblib import register_parallel_backend
from joblib.parallel import LokyBackend


def share(threads: int) -> None:
    """From now on, divide `threads` among the processes of each pool.

    joblib does that itself only where OMP_NUM_THREADS and its like are unset. In a worker they
    are set, and each of a pool's processes would start all the threads.
    """

    class Sharing(LokyBackend):  # type: ignore[misc]
        def configure(self, n_jobs: int = 1, *arguments: Any, **options: Any) -> Any:
            if self.inner_max_num_threads is None:  # type: ignore[has-type]
                self.inner_max_num_threads = max(1, threads // self.effective_n_jobs(n_jobs))
            return super().configure(n_jobs, *arguments, **options)

    register_parallel_backend("loky", Sharing)
