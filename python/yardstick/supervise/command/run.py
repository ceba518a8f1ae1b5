"""The runs of a user's command, in the plan's order."""

import json
import math
import os
import re
import subprocess
import threading
import time
from pathlib import Path

from yardstick.errors import InputError, describe_failure
from yardstick.plan import Command, Json
from yardstick.records import TaskFiles
from yardstick.supervise.command.folder import (
    changed_files,
    listed_files,
    make_overlay,
    project_folder,
    python_path,
    redirect,
    remove_tree,
)
from yardstick.supervise.command.gpus import Gpu, GpuPool, find_gpus
from yardstick.supervise.command.keep import keep_logs
from yardstick.supervise.command.output import HEAD_BYTES, TAIL_BYTES, PrintedLog, latest_metrics
from yardstick.supervise.command.peaks import Peaks
from yardstick.supervise.events import PROGRESS_EVERY_S, emit
from yardstick.supervise.job import Job
from yardstick.supervise.process import ProcessTree, describe_exit, kill_marked
from yardstick.supervise.redaction import Secrets

STOP_GRACE_S = 5  # between SIGTERM and SIGKILL
OUT = re.compile(r"\{(\{out\})\}|\{out\}")  # `{{out}}` is the text `{out}`
CAUSES = {"out-of-memory": r"out of memory|MemoryError", "disk-full": r"No space left|Disk quota exceeded"}


class Failure(Exception):
    """Its arguments are the record's cause and message."""


def users_environment() -> dict[str, str]:
    """Ours, less what the launcher changed for our own Python."""
    environment = dict(os.environ)
    environment |= json.loads(environment.pop("YARDSTICK_RESTORE", "{}"))
    return {"PYTHONUNBUFFERED": "1"} | {
        name: value for name, value in environment.items() if value is not None
    }


def run_commands(job: Job, tasks: list[Json], workers: int | None, require_gpu: bool) -> None:
    commands = [job.plan.command(task) for task in tasks]
    for command in {command.files: command for command in commands}.values():
        listed_files(command)
    environment = users_environment()
    wanted = [command.gpus for command in commands if command.gpus != 0]
    gpus = find_gpus(environment.get("CUDA_VISIBLE_DEVICES")) if wanted else []
    if (most := max((count or int(require_gpu) for count in wanted), default=0)) > len(gpus):
        raise InputError(
            f"A run of this study needs {most} GPU{'s' * (most > 1)}, and NVIDIA's driver shows {len(gpus)} "
            'here. Run it where there are enough, check CUDA_VISIBLE_DEVICES, or lower "gpus".'
        )
    emit("plan", tasks=[task["name"] for task in tasks], device=gpus[0].name if gpus else "cpu")
    lanes = Lanes(job, GpuPool(gpus), environment)
    job.work_through(tasks, [lanes.work] * min(workers or len(gpus) or 1, len(tasks)))


class Lanes:
    def __init__(self, job: Job, pool: GpuPool, environment: dict[str, str]) -> None:
        self.job, self.pool, self.environment = job, pool, environment
        self.secrets = Secrets(environment)
        self.turnstile = threading.Lock()  # a run that waits for several GPUs is not overtaken

    def work(self) -> None:
        while True:
            with self.turnstile:
                if not (claimed := self.job.claim()):
                    return
                files, lock = claimed
                command = self.job.plan.command(files.task)
                gpus = self.pool.take(min(len(self.pool.gpus), 1) if command.gpus is None else command.gpus)
                if wanted := self.job.seconds_left() > 0:
                    emit("start", task=files.task["name"])
            try:
                if wanted:
                    self.job.finish(files.task, self._attempt(files, command, gpus))
            except (Failure, OSError) as error:
                cause, message = error.args if isinstance(error, Failure) else describe_failure(error)
                self.job.record_failure(
                    files, cause, self.secrets.redact(os.fsencode(message)).decode(errors="replace")
                )
            finally:
                lock.close()
                self.pool.give_back(gpus)

    def _attempt(self, files: TaskFiles, command: Command, gpus: list[Gpu]) -> str:
        if files.out.exists():
            kill_marked(str(files.out))  # an earlier try, whose reaper died with its supervisor
        files.record.unlink(missing_ok=True)
        for folder in (files.kept, files.out, files.overlay):
            remove_tree(folder)
        for folder in (files.log.parent, files.out.parent, files.out):
            folder.mkdir(exist_ok=True)
        project, listed = project_folder(self.job.plan.folder), listed_files(command)
        changed = changed_files(project, listed)
        cwd = files.overlay if changed else project
        args = [OUT.sub(lambda found: found[1] or str(files.out), arg) for arg in command.command]
        environment = self._environment(command, gpus, cwd)
        try:
            if changed:
                make_overlay(cwd, project, listed, command.command)
                args = [redirect(cwd, project, listed, arg) for arg in args]
                if path := python_path(cwd, project, changed, environment.get("PYTHONPATH")):
                    environment["PYTHONPATH"] = path
            record = self._run(files, command, gpus, args, environment)
        finally:
            remove_tree(files.overlay)
        if record is None:
            return "stopped"
        if not changed and (edited := changed_files(project, listed)):
            record["notes"].append(f"{edited[0]} changed during the run, which may have read either version.")
        record["kept"], notes = keep_logs(files.out, files.kept, self.secrets)
        record["notes"] += notes
        files.write_record(self.job.plan, "ok", record)
        return "ok"

    def _environment(self, command: Command, gpus: list[Gpu], cwd: Path) -> dict[str, str]:
        environment = self.environment | {"PWD": str(cwd)}
        if gpus and "CUDA_VISIBLE_DEVICES" not in environment:
            environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # the order that the labels count in
        if gpus or command.gpus == 0:
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.label for gpu in gpus)
        return environment

    def _run(
        self,
        files: TaskFiles,
        command: Command,
        gpus: list[Gpu],
        args: list[str],
        environment: dict[str, str],
    ) -> Json | None:
        """The record's fields, or None if the job was stopped."""
        cwd = Path(environment["PWD"])
        limits = (command.timeout_s, self.job.time_budget(files.task))
        limit, peaks = min((each for each in limits if each is not None), default=math.inf), Peaks(gpus)
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with files.log.open("wb") as file:
            tree = ProcessTree(args, environment, str(files.out), cwd, **streams)
            assert tree.reaper.stdout is not None
            log = PrintedLog(tree.reaper.stdout, file, self.secrets)
            try:
                in_time = self._follow(files, tree, log, peaks, time.monotonic() + limit)
            finally:
                code = tree.end()
                log.thread.join(STOP_GRACE_S)
        # Before the exit code: a script may catch SIGTERM, and exit with 0 half done.
        if self.job.interrupted or (not in_time and self.job.seconds_left() <= 0):
            return None
        if log.error:
            raise log.error
        if "error" in tree.ending:
            raise Failure(
                "error",
                f"The command cannot be started in {cwd} ({tree.ending['error']}). Correct `command`.",
            )
        said = log.last_lines(20)
        end = f"Its output ends:\n{said}" if said else "It printed nothing."
        if not in_time:
            cure = "`timeoutS`" if limit == command.timeout_s else "the job's budget"
            raise Failure("timeout", f"The command was not done after {limit:g} s: raise {cure}. {end}")
        if code:
            causes = (cause for cause, pattern in CAUSES.items() if re.search(pattern, said, re.IGNORECASE))
            raise Failure(
                next(causes, "error" if code > 0 else "crash"), f"The command {describe_exit(code)} {end}"
            )
        gpu_bytes, notes = peaks.gpu_bytes()
        if log.is_cut:
            notes.append(
                f"Its log keeps the first {HEAD_BYTES >> 20} and last {TAIL_BYTES >> 20} MiB of its output."
            )
        return {
            "environment": {
                "device": " + ".join(sorted({gpu.name for gpu in gpus})) or "cpu",
                "gpus": len(gpus),
            },
            "elapsed_s": round(tree.ending["elapsed_s"], 3),
            "peak_gpu_bytes": gpu_bytes,
            "peak_host_bytes": max(peaks.host_bytes, tree.ending["rss_bytes"]),
            "notes": notes,
        }

    def _follow(
        self, files: TaskFiles, tree: ProcessTree, log: PrintedLog, peaks: Peaks, limit: float
    ) -> bool:
        """Whether the command ended by itself."""
        reported_at = 0.0
        reported: Json = {"step": None, "loss": None, "line": ""}
        while not tree.ended.wait(0.05):
            now = time.monotonic()
            if now > limit or log.error or self.job.seconds_left() <= 0:
                tree.ask_to_stop(whole_group=True)
                tree.ended.wait(STOP_GRACE_S)
                return False
            peaks.sample(tree.reaper.pid)
            if now - reported_at >= PROGRESS_EVERY_S:
                reported_at, progress = (
                    now,
                    latest_metrics(files.out / "metrics.jsonl") | {"line": log.last_lines(1)},
                )
                if progress != reported:
                    reported = progress
                    emit("progress", task=files.task["name"], tokens_per_s=None, **reported)
        return True
