"""What this interpreter and machine have: `python -m yardstick.info` prints it as JSON."""

import json
import os
import platform
import sys
from collections.abc import Iterable
from importlib import metadata

import torch

from yardstick.errors import InputError
from yardstick.gpu import TORCH, choose_build, compiler_fault, list_gpus, pip_arguments
from yardstick.plan import Json

OPTIONAL_PACKAGES = ("triton", "flashoptim", "bitsandbytes", "torchao")
FIRST_WITH = {"bf16": (8, 0), "fp8": (8, 9)}  # the compute capability that first multiplies it in hardware


def package_versions(modules: Iterable[str]) -> dict[str, str]:
    """Versions of those that are installed; one from git has its commit appended."""
    versions = {}
    for module in modules:
        try:
            package = metadata.distribution(module)
        except metadata.PackageNotFoundError:
            if version := getattr(sys.modules.get(module), "__version__", None):
                versions[module] = str(version)
            continue
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        commit = origin.get("vcs_info", {}).get("commit_id")
        versions[module] = f"{package.version}+{commit}" if commit else package.version
    return versions


def has_bf16(device: torch.device) -> bool:
    """Whether the device multiplies bf16 matrices in hardware. CPUs that can are not relied on."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def own_device() -> torch.device:
    """The one that the supervisor gave this worker."""
    if (device := default_device()).type == "cpu":
        if label := os.environ.get("CUDA_VISIBLE_DEVICES"):
            cure = "Check `nvidia-smi`, then run the study again."
            raise InputError(f"torch can no longer use GPU {label}. {cure}")
        torch.set_num_threads(1)  # sums then come out the same on any number of cores
    return device


def _interpreter() -> Json:
    return {"python": platform.python_version(), "torch": str(torch.__version__), "cuda": torch.version.cuda}


def describe_environment(device: torch.device, modules: Iterable[str] = ()) -> Json:
    """The part of a record that says where it was made."""
    on_gpu = device.type == "cuda"
    name = torch.cuda.get_device_name(device) if on_gpu else "cpu"
    packages = package_versions([*(["triton"] if on_gpu else []), *modules])
    return {"device": name, **_interpreter(), "packages": packages}


def _try_gpus() -> list[Json]:
    """Computes on one GPU of each kind: torch calls a GPU available even if it has no code for it."""
    torch.cuda.init()
    gpus = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    for index in {gpu.name: index for index, gpu in enumerate(gpus)}.values():
        ones = torch.ones(8, 8, device=f"cuda:{index}")
        if (ones @ ones).sum().item() != 8**3:
            raise RuntimeError("a matrix product came out wrong")
    return [
        {"name": gpu.name, "memory_bytes": gpu.total_memory}
        | {name: (gpu.major, gpu.minor) >= first for name, first in FIRST_WITH.items()}
        for gpu in gpus
    ]


def _cure() -> str:
    try:
        gpus = list_gpus()
        build = choose_build(gpus)
    except InputError as error:
        return str(error)
    on_cpu = "To train on the CPU, set CUDA_VISIBLE_DEVICES=-1."
    if not gpus:
        return (
            "nvidia-smi shows no GPU. An NVIDIA GPU needs its driver and a CUDA build of torch, "
            f"and an AMD GPU a ROCm build (name its interpreter in YARDSTICK_PYTHON). {on_cpu}"
        )
    if torch.version.cuda == build.cuda:
        return (
            f"This build suits {gpus[0]}, so see in nvidia-smi whether the GPU is full or reserved. {on_cpu}"
        )
    install = " ".join(["pip install --force-reinstall", *(pip_arguments(build) or [TORCH])])
    hint = "" if torch.version.cuda else "This is a CPU build: look for a CPU index in `pip config list`. "
    return (
        f"{hint}{gpus[0]} needs a CUDA {build.cuda} build: {sys.executable} -m {install} "
        f"(for Yardstick's own environment on Slurm, set YARDSTICK_CUDA={build.cuda} instead). {on_cpu}"
    )


def describe_machine() -> Json:
    """`fault` says why `devices` is empty and how to cure that, for a caller that expected a GPU."""
    devices, fault = [], None
    try:
        devices = _try_gpus()
    except Exception as error:  # torch raises several kinds, AssertionError among them
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        fault = f"A GPU is expected, but torch {torch.__version__} cannot use one ({cause}). {_cure()}"
    return {
        **_interpreter(),
        "rocm": torch.version.hip,
        "devices": devices,
        "fault": fault,
        "compiler_fault": compiler_fault(),
        "packages": package_versions(OPTIONAL_PACKAGES),
    }


if __name__ == "__main__":
    print(json.dumps(describe_machine()))
