"""The choice of a torch build and its proof, on machines that a fake nvidia-smi describes."""

import platform
import sysconfig
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from yardstick import gpu, info
from yardstick.errors import InputError

Machine = Callable[..., None]


def program(path: Path, body: str) -> None:
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def machine(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Machine:
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    for name in ("CUDA_VISIBLE_DEVICES", "YARDSTICK_CUDA", "CC"):
        monkeypatch.delenv(name, raising=False)

    def describe(driver: str, *capabilities: str) -> None:
        rows = "; ".join(f"echo '{i}, GPU-a{i}, {driver}, Model, {c}'" for i, c in enumerate(capabilities))
        known = "; ".join(f"echo '{i}, {c}'" for i, c in enumerate(capabilities))
        answer = known if driver > "500" else "echo 'Field is not a valid field to query.'; exit 2"
        program(tmp_path / "nvidia-smi", f'case "$1" in *compute_cap*) {answer};; *) {rows};; esac')

    return describe


def chosen() -> str:
    return gpu.choose_build(gpu.list_gpus()).cuda


@pytest.mark.parametrize(
    ("driver", "capabilities", "cuda"),
    [
        ("580.65.06", ["9.0"], "13.0"),
        ("590.10", ["12.1"], "13.0"),
        ("535.104.05", ["8.0"], "12.6"),
        ("570.133.07", ["8.9"], "12.6"),
        ("580.65.06", ["7.0"], "12.6"),
        ("580.65.06", ["8.9", "6.1"], "12.6"),
        ("570.133.07", ["12.0"], "12.9"),
        ("550.54", ["[N/A]"], "12.6"),
    ],
)
def test_the_build_suits_the_driver(
    machine: Machine, driver: str, capabilities: list[str], cuda: str
) -> None:
    machine(driver, *capabilities)
    assert chosen() == cuda


@pytest.mark.parametrize(
    ("driver", "capabilities", "cure"),
    [
        ("470.182.03", ["7.0"], "driver to 525"),
        ("535.104.05", ["3.7"], "newer GPU"),
        ("580.65.06", ["12.0", "6.1"], "of one kind"),
    ],
)
def test_no_build_gives_the_cure(machine: Machine, driver: str, capabilities: list[str], cure: str) -> None:
    machine(driver, *capabilities)
    with pytest.raises(InputError, match=cure):
        chosen()


def test_the_user_may_choose(machine: Machine, monkeypatch: pytest.MonkeyPatch) -> None:
    machine("580.65.06", "12.0", "6.1")
    for visible, cuda in {"0": "13.0", "GPU-a1": "12.6"}.items():
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        assert chosen() == cuda
    monkeypatch.setenv("YARDSTICK_CUDA", "12.9")
    assert chosen() == "12.9"
    monkeypatch.setenv("YARDSTICK_CUDA", "11")
    with pytest.raises(InputError, match="Give one of"):
        chosen()


def test_a_broken_driver_is_named(machine: Machine, tmp_path: Path) -> None:
    assert chosen() == "13.0"
    program(tmp_path / "nvidia-smi", "echo 'Driver/library version mismatch'; exit 18")
    with pytest.raises(InputError, match=r"version mismatch.*Restart"):
        chosen()


def test_the_table_is_that_of_torch() -> None:
    assert gpu.TORCH in (Path(__file__).parents[1] / "requirements" / "base.txt").read_text().split()
    table = getattr(torch.cuda, "PYTORCH_RELEASES_CODE_CC", {})
    if not torch.__version__.startswith("2.13."):
        pytest.skip("the CUDA builds are those of the pinned torch")
    for build in gpu.BUILDS:
        assert table[build.cuda] == {"x86_64": set(build.x86_64), "aarch64": set(build.aarch64)}


def test_a_device_that_cannot_compute_is_a_fault(machine: Machine, monkeypatch: pytest.MonkeyPatch) -> None:
    def ones(*_: object, **__: object) -> None:
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")

    machine("580.65.06", "7.0")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "init", lambda: None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(name="V100"))
    monkeypatch.setattr(torch, "ones", ones)
    found = info.describe_machine()
    assert found["devices"] == []
    assert "no kernel image" in found["fault"]
    assert "+cu126 --extra-index-url" in found["fault"]


def test_what_triton_needs(machine: Machine, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr(sysconfig, "get_paths", lambda _: {"include": str(tmp_path)})
    assert "C compiler" in str(gpu.compiler_fault())
    program(tmp_path / "clang", "")
    assert "Python.h" in str(gpu.compiler_fault())
    (tmp_path / "Python.h").touch()
    assert gpu.compiler_fault() is None
