"""What the two families of neural networks share."""

from collections.abc import Collection

from gpubench.engines.neural.model import Architecture, resolve_image_shape
from gpubench.engines.neural.settings import read_settings
from gpubench.families.base import DataShape, Family, Params, Rehearsal

_REHEARSED_EPOCHS = 2


class NetworkFamily(Family):
    reference = "torch"

    def check(self, params: Params, changed: Collection[str]) -> None:
        super().check(params, changed)
        read_settings(self.template().get_params() | dict(params))

    def unsuited(self, params: Params, shape: DataShape) -> str | None:
        if not (reason := super().unsuited(params, shape)):
            inputs = resolve_image_shape(shape.image_shape, shape.n_features)
            Architecture(read_settings(params)[0], inputs, shape.n_classes)  # Refuses a huge one.
        return reason

    def rehearsal(self, params: Params, n_rows: int) -> Rehearsal:
        training = read_settings(params)[1]
        epochs = min(training.max_iter, _REHEARSED_EPOCHS)
        return Rehearsal({**params, "max_iter": epochs}, training.batch_rows(n_rows))
