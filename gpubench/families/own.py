"""The family of a user's own models, of which nothing is known until they are built."""

from collections.abc import Collection

from gpubench.families.base import Family, Params, Rehearsal


class OwnModels(Family):
    name = reference = "custom"

    def check(self, params: Params, changed: Collection[str]) -> None:
        """The model's back end checks them, when it builds the model once before the run."""

    def rehearsal(self, params: Params, n_rows: int) -> Rehearsal:
        batch = params.get("batch_size")
        return Rehearsal(params, batch if isinstance(batch, int) and batch > 0 else None)


OWN_MODELS = OwnModels()
