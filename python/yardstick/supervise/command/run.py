"""The runs of a user's command, in the plan's order."""

import json
import math
import os
import re
import shutil
import subprocess
import threading
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from queue import PriorityQueue

from yardstick.errors import InputError, describe_failure
from yardstick.observe import observed
from yardstick.observe.launchers import with_launchers
from yardstick.plan import Json
from yardstick.records import TaskFiles
from yardstick.supervise.command.folder import Place, clear_overlay, listed_files, prepare_place
from yardstick.supervise.command.gpus import Gpu, find_gpus
from yardstick.supervise.command.inputs import Inputs
from yardstick.supervise.command.keep import keep_logs
from yardstick.supervise.command.observation import Observation, from_home
from yardstick.supervise.command.output import WHOLE_BYTES, PrintedLog, latest_metrics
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
    environment = {"PYTHONUNBUFFERED": "1", **os.environ}
    environment |= json.loads(environment.pop("YARDSTICK_RESTORE", "{}"))
    return {name: value for name, value in environment.items() if value is not None}


def run_commands(job: Job, tasks: list[Json], workers: int | None, require_gpu: bool) -> None:
    commands = [job.plan.command(task) for task in tasks]
    for command in {command.files: command for command in commands}.values():
        listed_files(command)
    environment = users_environment()
    wanted = [command.gpus for command in commands if command.gpus != 0]
    gpus = find_gpus(environment.get("CUDA_VISIBLE_DEVICES")) if wanted else []
    if (most := max((each or int(require_gpu) for each in wanted), default=0)) > len(gpus):
        raise InputError(
            f"A run of this study needs {most} GPU{'s' * (most > 1)}, and NVIDIA's driver shows {len(gpus)} "
            'here. Run it where there are enough, check CUDA_VISIBLE_DEVICES, or lower "gpus".'
        )
    emit("plan", tasks=[task["name"] for task in tasks], device=gpus[0].name if gpus else "cpu")
    shapes = job.plan.folder / ".work" / "token-shapes.json"
    secrets = Secrets(environment, json.loads(shapes.read_bytes()) if shapes.exists() else ())
    turnstile = threading.Lock()  # a run that waits for several GPUs is not overtaken
    free: PriorityQueue[int] = PriorityQueue()
    for index in range(len(gpus)):
        free.put(index)

    def lane() -> None:
        while True:
            with turnstile:
                if not (claimed := job.claim()):
                    return
                files, lock = claimed
                asked = job.plan.command(files.task).gpus
                taken = sorted(free.get() for _ in range(min(len(gpus), 1) if asked is None else asked))
                if has_time := job.seconds_left() > 0:
                    emit("start", task=files.task["name"])
            try:
                if has_time:
                    Attempt(job, files, [gpus[index] for index in taken], secrets).run()
            finally:
                lock.close()
                for index in taken:
                    free.put(index)

    job.work_through(tasks, [lane] * min(workers or len(gpus) or 1, len(tasks)))


class Attempt:
    def __init__(self, job: Job, files: TaskFiles, gpus: list[Gpu], secrets: Secrets) -> None:
        self.job, self.files, self.gpus, self.secrets = job, files, gpus, secrets
        self.study, self.command = job.plan.folder, job.plan.command(files.task)
        self.logs = self.study / ".work" / "observed" / files.out.name
        self.inputs: list[Json] = []

    def run(self) -> None:
        try:
            self.job.finish(self.files.task, self._observe())
        except (Failure, OSError) as error:
            cause, message = error.args if isinstance(error, Failure) else describe_failure(error)
            self.job.record_failure(self.files, cause, self.secrets.redact_text(message), inputs=self.inputs)

    def _observe(self) -> str:
        files, command = self.files, self.command
        start, version = self.logs / "start", json.dumps(command.revision)  # a branch may have moved on since
        resumes = command.resume and any(files.out.glob("*"))
        resumes = resumes and (not start.exists() or start.read_text() == version)
        self._clear_up(resumes)
        place = prepare_place(self.study, files.overlay, command)
        start.write_text(version)
        args = [place.redirect(OUT.sub(lambda m: m[1] or str(files.out), arg)) for arg in command.command]
        record = None
        try:
            record = self._start(args, place)
        except Failure:
            self._keep_logs()
            raise
        finally:
            inputs = Inputs(Observation(start, self.study, place), args)
            entries = inputs.entries(in_haste=not record and self.job.seconds_left() <= 0)
            # A library may take an address with a password in it for a file's name.
            self.inputs = [
                e for e in entries if e["hash"] or not self.secrets.occur_in(os.fsencode(e["name"]))
            ]
            notes = self._set_aside("wrote into its copy of the project", {})
        if record is None:
            if not command.resume and not self.job.moved:
                self._keep_logs()
                with suppress(OSError):  # a full disk does not make a stop a failure
                    files.keep_attempt(files.make_record(self.job.plan, "stopped", {"inputs": self.inputs}))
            return "stopped"
        if command.inject_seed and not inputs.run.seen["python"]:
            cure = "Start Python without -I, -E or -S, and keep its PYTHONPATH; or pass {seed} to the script."
            raise Failure("error", f'"injectSeed" reached no Python in this command. {cure}')
        record["kept"], left_out = self._keep_logs()
        record |= {"notes": record["notes"] + notes + left_out, "inputs": self.inputs}
        if resumes:
            record["resumed"] = True
        # Only under the local launcher is the PATH that of `yardstick` itself.
        if "YARDSTICK_RESTORE" in os.environ and "/" not in args[0] and (program := shutil.which(args[0])):
            record["program"] = from_home(program)
        files.write_record(self.job.plan, "ok", record)
        shutil.rmtree(self.logs, ignore_errors=True)
        return "ok"

    def _keep_logs(self) -> tuple[dict[str, int], list[str]]:
        metrics = [metric["name"] for metric in self.job.plan.raw.get("metrics", ())]
        return keep_logs(self.files.out, self.files.kept, self.secrets, metrics)

    def _clear_up(self, resumes: bool) -> None:
        """After an earlier attempt, however that ended."""
        files = self.files
        if files.out.exists():
            kill_marked(str(files.out))  # its reaper may have died with its supervisor
        if files.record.exists() and not files.attempts.exists():  # a failure in format 1
            files.keep_attempt(files.record.read_bytes())
        left = {} if resumes else {"out": files.out, "output.log": files.log}
        self._set_aside("left in an earlier attempt", left)
        for ours in [files.kept] if resumes else [files.kept, self.logs]:
            shutil.rmtree(ours, ignore_errors=True)
        for folder in (files.log.parent, files.out.parent, files.out, self.logs.parent, self.logs):
            folder.mkdir(exist_ok=True)

    def _set_aside(self, what: str, paths: dict[str, Path]) -> list[str]:
        """Moves these, and what the script wrote into an overlay, to a numbered folder. Returns a note."""
        clear_overlay(self.files.overlay)
        paths, name = {"cwd": self.files.overlay, **paths}, self.files.out.name
        if not (full := [key for key, path in paths.items() if path.is_file() or any(path.glob("*"))]):
            return []
        folders = (self.study / ".work" / "attempts" / name / str(number) for number in count(1))
        target = next(folder for folder in folders if not folder.exists())
        target.mkdir(parents=True)
        for key in full:
            shutil.move(paths[key], target / key)
        emit("note", message=f"What {name.rpartition('-')[0] or name} {what} is now in {target}.")
        return [f"What it {what} is in {target.relative_to(self.study)}."]

    def _environment(self, args: list[str], place: Place) -> dict[str, str]:
        environment = users_environment() | {"PWD": str(place.cwd)}
        if self.gpus and "CUDA_VISIBLE_DEVICES" not in environment:
            environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # the order that the labels count in
        if self.gpus or self.command.gpus == 0:
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.label for gpu in self.gpus)
        hooks = {
            **({"redirect": {"from": str(place.top), "to": str(place.copy)}} if place.is_overlay else {}),
            **({"seed": self.files.task["seed"]} if self.command.inject_seed else {}),
            "inputs": str(self.logs),
        }
        return with_launchers(observed(environment, hooks), args, self.logs)

    def _start(self, args: list[str], place: Place) -> Json | None:
        """The record's fields, or None if the job was stopped."""
        limits = (self.command.timeout_s, self.job.time_budget(self.files.task))
        limit, peaks = min((each for each in limits if each is not None), default=math.inf), Peaks(self.gpus)
        environment = self._environment(args, place)
        with self.files.log.open("ab") as file:
            tree = ProcessTree(args, environment, str(self.files.out), place.cwd, stderr=subprocess.STDOUT)
            log = PrintedLog(tree.reaper.stdout, file, self.secrets)
            try:
                in_time = self._follow(tree, log, peaks, time.monotonic() + limit)
            finally:
                code = tree.end()
                log.thread.join(STOP_GRACE_S)
        # Before the exit code: a script may catch SIGTERM, and exit with 0 half done.
        if self.job.interrupted or (not in_time and self.job.seconds_left() <= 0):
            return None
        if log.error:
            raise log.error
        if fault := tree.ending.get("error"):
            raise Failure("error", f"The command cannot start in {place.cwd} ({fault}). Correct `command`.")
        said = log.last_lines(20)
        end = f"Its output ends:\n{said}" if said else "It printed nothing."
        if not in_time:
            cure = "`timeoutS`" if limit == self.command.timeout_s else "the job's budget"
            raise Failure("timeout", f"The command was not done after {limit:g} s: raise {cure}. {end}")
        if code:
            causes = (cause for cause, pattern in CAUSES.items() if re.search(pattern, said, re.IGNORECASE))
            cause = next(causes, "error" if code > 0 else "crash")
            raise Failure(cause, f"The command {describe_exit(code)} {end}")
        gpu_bytes, notes = peaks.gpu_bytes()
        if log.is_cut:
            notes.append(f"Past {WHOLE_BYTES >> 20} MiB, its log leaves out long lines that hold no value.")
        device = " + ".join(sorted({gpu.name for gpu in self.gpus})) or "cpu"
        return {
            "environment": {"device": device, "gpus": len(self.gpus)},
            "elapsed_s": round(tree.ending["elapsed_s"], 3),
            "peak_gpu_bytes": gpu_bytes,
            "peak_host_bytes": max(peaks.host_bytes, tree.ending["rss_bytes"]),
            "notes": notes,
        }

    def _follow(self, tree: ProcessTree, log: PrintedLog, peaks: Peaks, limit: float) -> bool:
        """Whether the command ended by itself."""
        due = 0.0
        reported: Json = {"step": None, "loss": None, "line": ""}
        while not tree.ended.wait(0.05):
            now = time.monotonic()
            if now > limit or log.error or self.job.seconds_left() <= 0:
                tree.ask_to_stop(whole_group=True)
                tree.ended.wait(STOP_GRACE_S)
                return False
            peaks.sample(tree.reaper.pid)
            if now >= due:
                progress: Json = {**latest_metrics(self.files.out), "line": log.last_lines(1)}
                if progress != reported:
                    emit("progress", task=self.files.task["name"], tokens_per_s=None, **progress)
                due, reported = now + PROGRESS_EVERY_S, progress
        return True
