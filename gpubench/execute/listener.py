"""What the runner tells whoever shows its progress."""

from gpubench.results.schema import Case


class Listener:
    """Hears what a run is doing. This base class ignores it all."""

    def stage(self, case: Case, doing: str) -> None:
        """`case` has moved on to `doing`, such as "warming up"."""

    def progress(self, done: int, total: int) -> None:
        """The fit under way has finished `done` of `total` steps."""

    def tick(self) -> None:
        """Called now and then while a worker is busy. Raise to give the group up."""
