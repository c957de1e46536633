"""Asking the callbacks whether a run should stop."""

from collections.abc import Callable, Sequence

import numpy as np

from binopt._study import Result
from binopt.callbacks import Stopper

Callback = Callable[[Result], bool | None]


class Callbacks:
    """A run's callbacks. `stopper` is the first that has returned True."""

    def __init__(self, callbacks: Sequence[Callback]) -> None:
        self._callbacks = callbacks
        self.stopper: Callback | None = None

    def before_run(self, is_resumed: bool, get_result: Callable[[], Result]) -> None:
        """Ask whether the study is finished already. A new study asks only the built-in rules."""
        asked = [each for each in self._callbacks if is_resumed or isinstance(each, Stopper)]
        self._ask(asked, get_result)

    def after_call(self, get_result: Callable[[], Result]) -> None:
        self._ask(self._callbacks, get_result)

    def _ask(self, callbacks: Sequence[Callback], get_result: Callable[[], Result]) -> None:
        if not callbacks:
            return
        result = get_result()
        for callback in callbacks:
            answer = callback(result)
            # Only True stops, and not an incidental result such as that of `file.write`.
            if self.stopper is None and (answer is True or answer is np.True_):
                self.stopper = callback
