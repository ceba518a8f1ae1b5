import gc
import os

import pytest
import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when a kernel is defined
    torch.set_num_threads(1)


def pytest_sessionstart():
    gc.disable()  # the imports make a million objects that stay, which it would search again and again


def pytest_collection_finish():
    gc.freeze()
    gc.enable()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.fixture
def on_cpu(monkeypatch):
    monkeypatch.setattr("yardstick.info.default_device", lambda: torch.device("cpu"))
