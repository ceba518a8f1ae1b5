"""Measurements that ride along with the loop, and change nothing in the run."""


class Callback:
    """`step` counts the updates done before the one at hand."""

    def watches(self, step: int) -> bool:
        """The three hooks below are called on these steps alone, which the run's speed then leaves out."""
        return False

    def before_backward(self, step: int) -> None: ...

    def before_update(self, step: int) -> None: ...

    def after_update(self, step: int) -> None: ...

    def after_evaluation(self, step: int) -> None: ...
