"""What torchrun starts for each GPU: a worker for one task, under a parent that tells if it dies."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

from yardstick.plan import Plan
from yardstick.supervise.child import STOP_SIGNALS
from yardstick.supervise.events import emit
from yardstick.supervise.process import describe_exit
from yardstick.supervise.reaper import PR_SET_PDEATHSIG, prctl
from yardstick.worker import Worker

NAME = f"Rank {os.environ['RANK']} on {socket.gethostname()}"


class RankWorker(Worker):
    """Rank 0 speaks for all, but any rank tells of its own failure."""

    def __init__(self, plan: Plan, order_file: Path) -> None:
        super().__init__(plan)
        self.order_file, self.is_first = order_file, os.environ["RANK"] == "0"

    def _should_stop(self) -> bool:
        return self.stopping or (self.is_first and not self.order_file.exists())

    def _send_output_to(self, log: Path) -> None:
        """Standard error is the log already, from any node."""
        os.dup2(2 if self.is_first else os.open(os.devnull, os.O_WRONLY), 1)

    def _emit(self, event: str, **fields: object) -> None:
        if fields.get("status") == "failed":
            _fail(self.channel, fields["cause"], f"{NAME}: {fields['message']}")
        elif self.is_first:
            super()._emit(event, **fields)


def _fail(channel: int, cause: object, message: str) -> None:
    """Then waits to be killed: the others would take its exit for a fault of their own, and hide this one."""
    emit("ended", descriptor=channel, status="failed", cause=cause, message=message)
    while True:
        signal.pause()


def main() -> None:
    order_file = Path(sys.argv[1])
    order = json.loads(order_file.read_bytes())
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    child = os.fork()
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if child == 0:
        RankWorker(Plan(Path(order["path"]), order["plan"]), order_file).serve(order)
        sys.modules["torch"].distributed.barrier()
        os._exit(0)
    if code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        _fail(1, "crash", f"{NAME} {describe_exit(code)}")


if __name__ == "__main__":
    main()
