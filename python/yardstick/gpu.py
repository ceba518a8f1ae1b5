"""Whether there is a GPU, and what it needs. It imports no torch, so it can choose the one to install."""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from yardstick.errors import InputError

RULE = json.loads(Path(__file__).with_suffix(".json").read_text(encoding="utf-8"))  # shared with TypeScript


def _is_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in RULE["hiddenBy"]


def has_gpu(vendor: str = "nvidia") -> bool:
    return not _is_hidden() and any(map(os.path.exists, RULE[vendor]))


def may_have_gpu() -> bool:
    """Whether torch is worth asking. An AMD GPU counts only if torch turns out to be a ROCm build."""
    return has_gpu() or has_gpu("amd")


@dataclass(frozen=True)
class Gpu:
    name: str
    driver: int
    capability: int | None  # 86 for sm_86; None where nvidia-smi does not say

    def __str__(self) -> str:
        return f"{self.name} ({f'sm_{self.capability}, ' if self.capability else ''}driver {self.driver})"


@dataclass(frozen=True)
class Build:
    cuda: str
    driver: int  # the oldest that runs it
    x86_64: tuple[int, ...]  # the compute capabilities that it has code for
    aarch64: tuple[int, ...]

    def has_code_for(self, gpu: Gpu) -> bool:
        """Code runs on later GPUs of its own major version, and sm_120's PTX on all later ones."""
        codes = self.aarch64 if platform.machine() == "aarch64" else self.x86_64
        own = gpu.capability
        return own is None or any(code <= own and (code // 10 == own // 10 or code == 120) for code in codes)


TORCH = "torch==2.13.0"  # as in requirements/base.txt, which an export does not have

# In order of preference; the first is PyPI's. Capabilities are from torch 2.13's `PYTORCH_RELEASES_CODE_CC`,
# and drivers from NVIDIA's table of minor version compatibility.
BUILDS = (
    Build("13.0", 580, (75, 80, 86, 90, 100, 120), (80, 90, 100, 110, 120)),
    Build("12.6", 525, (50, 60, 70, 75, 80, 86, 90), (80, 90)),
    Build("12.9", 525, (75, 80, 86, 90, 100, 120), (80, 90, 100, 120)),
)


def _query(fields: str) -> list[list[str]]:
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    cure = "Restart the machine if its driver was just updated, or else reinstall the NVIDIA driver."
    try:
        asked = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"nvidia-smi gives no answer ({error}). {cure}") from error
    if asked.returncode != 0:
        cause = (asked.stdout + asked.stderr).strip().partition("\n")[0]
        raise InputError(f"nvidia-smi fails ({cause}). {cure}")
    return [line.split(", ", fields.count(",")) for line in asked.stdout.splitlines() if line[:1].isdigit()]


def list_gpus() -> list[Gpu]:
    """The visible NVIDIA GPUs, as far as nvidia-smi knows. A container may have GPUs and no nvidia-smi."""
    if _is_hidden() or not shutil.which("nvidia-smi"):
        return []
    rows = _query("index,uuid,driver_version,name")
    capabilities = {}
    with suppress(InputError):  # driver 470 has no such field
        asked = _query("index,compute_cap")
        capabilities = {index: int(text.replace(".", "")) for index, text in asked if text[:1].isdigit()}
    visible = [label for label in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if label]
    rows = [row for row in rows if row[0] in visible or row[1].startswith(tuple(visible))] or rows
    return [Gpu(name, int(driver.split(".")[0]), capabilities.get(index)) for index, _, driver, name in rows]


def choose_build(gpus: list[Gpu]) -> Build:
    """The build that `YARDSTICK_CUDA` names, or else the first that suits all of these GPUs."""
    if named := os.environ.get("YARDSTICK_CUDA"):
        if named not in (known := {build.cuda: build for build in BUILDS}):
            raise InputError(f"YARDSTICK_CUDA is {named}. Give one of {', '.join(known)}, or unset it.")
        return known[named]
    with_code = [build for build in BUILDS if all(map(build.has_code_for, gpus))]
    for build in with_code:
        if all(gpu.driver >= build.driver for gpu in gpus):
            return build
    if with_code:
        cure = f"Update the NVIDIA driver to {min(build.driver for build in with_code)} or newer"
    elif len(set(gpus)) > 1:
        cure = "Choose GPUs of one kind with CUDA_VISIBLE_DEVICES"
    else:
        cure = "Use a newer GPU"
    names = " and ".join(dict.fromkeys(map(str, gpus)))
    raise InputError(
        f"No build of the pinned torch runs on {names}. {cure}, or set YARDSTICK_PYTHON to an interpreter "
        "whose torch does. To train on the CPU, set CUDA_VISIBLE_DEVICES=-1."
    )


def pip_arguments(build: Build) -> list[str]:
    """What to add to `pip install` for this build of the pinned torch."""
    tag = "cu" + build.cuda.replace(".", "")
    index = f"https://download.pytorch.org/whl/{tag}"
    return [] if build is BUILDS[0] else [f"{TORCH}+{tag}", "--extra-index-url", index]


def compiler_fault() -> str | None:
    """Triton builds a C extension before its first kernel. This looks where Triton does."""
    if sys.platform != "linux":
        return None
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        return (
            f"Triton needs a C compiler, and there is no {' or '.join(compilers)} on the PATH. "
            "Install one (apt install gcc), or set CC."
        )
    scheme = sysconfig.get_default_scheme().replace("posix_local", "posix_prefix")
    header = Path(sysconfig.get_paths(scheme)["include"], "Python.h")
    if not header.exists():
        package = f"python{sysconfig.get_python_version()}-dev"
        return f"Triton needs {header}, which is missing. Install Python's headers (apt install {package})."
    return None


def main() -> None:
    """Print the arguments that make pip take the build of torch that suits the GPUs here."""
    parser = argparse.ArgumentParser(prog="python -m yardstick.gpu", description=main.__doc__)
    parser.add_argument("--json", action="store_true", help="print all that was found")
    arguments = parser.parse_args()
    gpus, pip, fault = [], [], None
    try:
        gpus = list_gpus()
        pip = pip_arguments(choose_build(gpus))
    except InputError as error:
        fault = str(error)
    if arguments.json:
        found = {"gpus": list(map(str, gpus)), "pip": pip, "fault": fault, "compiler_fault": compiler_fault()}
        print(json.dumps(found))
    elif fault:
        sys.exit(fault)
    else:
        print(*pip)


if __name__ == "__main__":
    main()
