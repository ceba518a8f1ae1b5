"""Records a training with the hook of `diff` in this process, and leaves torch as it was."""

import atexit
import sys
from contextlib import ExitStack
from unittest import mock

import torch

from yardstick.observe import patches
from yardstick.observe.diff.recorder import Recorder


class Recorded(BaseException):
    pass


def deliver(step, recording, is_last):
    if is_last:
        raise Recorded(recording)


def record(train, hook):
    with ExitStack() as undo:

        def replace(*args, **options):
            undo.enter_context(mock.patch.object(*args, **options))

        replace(patches, "setattr", replace, create=True)
        optimizer = sys.modules["torch.optim.optimizer"]
        for hooks in (optimizer._global_optimizer_pre_hooks, optimizer._global_optimizer_post_hooks):
            undo.callback(hooks.clear)
        recorder = Recorder(hook, deliver)
        recorder.install()
        try:
            train()
        except Recorded as recorded:
            return recorded.args[0]
        finally:
            atexit.unregister(recorder.at_exit)
            if recorder.precision.is_raised:
                torch.compiler.set_stance("default")
    raise AssertionError("The training ended before its last step was recorded.")
