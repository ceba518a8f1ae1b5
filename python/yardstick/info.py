"""What this interpreter and machine have: `python -m yardstick.info` prints it as JSON."""

import json
import platform
import sys
from collections.abc import Iterable
from importlib import metadata

import torch

from yardstick.plan import Json

OPTIONAL_PACKAGES = ("triton", "flashoptim", "bitsandbytes", "torchao")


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


def _interpreter() -> Json:
    return {"python": platform.python_version(), "torch": str(torch.__version__), "cuda": torch.version.cuda}


def describe_environment(device: torch.device, modules: Iterable[str] = ()) -> Json:
    """The part of a record that says where it was made."""
    on_gpu = device.type == "cuda"
    name = torch.cuda.get_device_name(device) if on_gpu else "cpu"
    packages = package_versions([*(["triton"] if on_gpu else []), *modules])
    return {"device": name, **_interpreter(), "packages": packages}


def describe_machine() -> Json:
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    cards = [torch.cuda.get_device_properties(index) for index in range(count)]
    devices = [{"name": c.name, "memory_bytes": c.total_memory, "bf16": c.major >= 8} for c in cards]
    return {**_interpreter(), "devices": devices, "packages": package_versions(OPTIONAL_PACKAGES)}


if __name__ == "__main__":
    print(json.dumps(describe_machine()))
