"""The ranks of one task, as their supervisor sees them: torchrun here, or on each node through srun."""

import os
import socket
import sys
import time
import uuid
from contextlib import suppress
from queue import Empty

from yardstick.plan import Json, Plan
from yardstick.records import TaskFiles, to_json
from yardstick.supervise.child import Child, child_environment
from yardstick.supervise.preflight import Device, cpu_count

CRASH_NEWS_S = 2  # a rank's neighbours may complain of it before its death is told
SRUN_EXIT_S, SRUN_KILL_S = 5, 60


def torchrun_command(ranks: int, nodes: int) -> list[str]:
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks // nodes}"]
    if nodes == 1:
        return [*torchrun, "--standalone", "--local-addr=127.0.0.1"]
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    cpus = os.environ.get("SLURM_CPUS_PER_TASK")  # Slurm 22.05 does not hand it on to srun
    return [
        *("srun", f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1", "--kill-on-bad-exit"),
        *("--relative=0", "--export=ALL", *([f"--cpus-per-task={cpus}"] if cpus else [])),
        # A batch script runs on the job's first node, so rank 0 writes where the supervisor reads.
        *("sh", "-c", 'PET_NODE_RANK=$SLURM_NODEID exec "$@"', "sh"),
        *(*torchrun, f"--nnodes={nodes}", f"--master-addr={socket.gethostname()}", f"--master-port={port}"),
    ]


class Torchrun(Child):
    """The ranks read their order from a file, and stop when it is gone: a signal to torchrun kills them."""

    def __init__(self, plan: Plan, device: Device, files: TaskFiles, order: Json) -> None:
        ranks, self.nodes = files.task["gpus"], device.nodes
        self.order_file = files.lock.with_suffix(f".{uuid.uuid4().hex}.order")
        order = order | {"path": str(plan.path), "plan": plan.raw | {"tasks": []}}
        self.order_file.write_text(to_json(order))
        defaults = {"OMP_NUM_THREADS": str(max(cpu_count() * self.nodes // ranks, 1))}
        # That cache's key misses what is inside a DTensor, so torchao's 4-bit step would get its 8-bit one.
        defaults["TORCHINDUCTOR_AUTOGRAD_CACHE"] = "0"
        if self.nodes == 1 and sys.platform == "linux":
            defaults["GLOO_SOCKET_IFNAME"] = "lo"
        command = [*torchrun_command(ranks, self.nodes), "-m", "yardstick.rank", str(self.order_file)]
        with files.log.open("ab") as log:
            super().__init__(command, defaults | child_environment(device.visible), stderr=log)

    def ask_to_stop(self, whole_group: bool = False) -> None:
        self.order_file.unlink(missing_ok=True)

    def first_cause(self, ending: Json) -> Json:
        give_up = time.monotonic() + CRASH_NEWS_S
        with suppress(Empty):
            while ending.get("cause") == "error":
                later = self.messages.get(timeout=max(give_up - time.monotonic(), 0))
                ending = later if later and later.get("cause") == "crash" else ending
        return ending

    def end(self) -> int:
        if self.nodes > 1 and not self.ended.wait(SRUN_EXIT_S):
            super().ask_to_stop()  # srun then kills its tasks on every node; a killed srun could not
            self.ended.wait(SRUN_KILL_S)
        code = super().end()
        self.order_file.unlink(missing_ok=True)
        return code
