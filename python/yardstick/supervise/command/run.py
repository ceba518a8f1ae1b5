"""The runs of a user's command, in the plan's order."""

import json
import math
import os
import re
import shutil
import subprocess
import threading
import time
from pathlib import Path

from yardstick.errors import InputError, describe_failure
from yardstick.observe import observed
from yardstick.observe.launchers import with_launchers
from yardstick.plan import Command, Json
from yardstick.records import TaskFiles
from yardstick.supervise.command.folder import clear_overlay, listed_files, move_aside, prepare_place
from yardstick.supervise.command.gpus import Gpu, GpuPool, find_gpus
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
        shapes = job.plan.folder / ".work" / "token-shapes.json"
        self.secrets = Secrets(environment, json.loads(shapes.read_bytes()) if shapes.exists() else ())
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
        study, logs = self.job.plan.folder, files.out.parent.with_name("observed") / files.out.name
        start, version = logs / "start", json.dumps(command.revision)  # a branch may have moved on since
        resumes = command.resume and any(files.out.glob("*"))
        resumes = resumes and (not start.exists() or start.read_text() == version)
        self._clear_up(files, logs, resumes)
        place = prepare_place(study, files.overlay, command)
        logs.mkdir(parents=True, exist_ok=True)
        start.write_text(version)
        observation = Observation(start, study, place)
        args = [place.redirect(OUT.sub(lambda m: m[1] or str(files.out), arg)) for arg in command.command]
        hooks = {
            **({"redirect": {"from": str(place.top), "to": str(place.copy)}} if place.is_overlay else {}),
            **({"seed": files.task["seed"]} if command.inject_seed else {}),
            "inputs": str(logs),
        }
        environment = with_launchers(observed(self._environment(command, gpus, place.cwd), hooks), args, logs)
        record = None
        try:
            record = self._run(files, command, gpus, args, environment)
        except Failure:
            self._keep_logs(files)
            raise
        finally:
            inputs = Inputs(observation, args)
            entries = inputs.entries() if record else []
            clear_overlay(files.overlay)
            notes = self._set_aside(files, {"cwd": files.overlay}, "wrote into its copy of the project")
        if record is None:
            return "stopped"
        if command.inject_seed and not observation.seen["python"]:
            cure = "Start Python without -I, -E or -S, and keep its PYTHONPATH; or pass {seed} to the script."
            raise Failure("error", f'"injectSeed" reached no Python in this command. {cure}')
        record["kept"], left_out = self._keep_logs(files)
        # A library may take an address with a password in it for a file's name.
        entries = [e for e in entries if e["hash"] or not self.secrets.occur_in(os.fsencode(e["name"]))]
        record |= {"notes": record["notes"] + notes + left_out, "inputs": entries}
        if resumes:
            record["resumed"] = True
        # Only under the local launcher is the PATH that of `yardstick` itself.
        if "YARDSTICK_RESTORE" in os.environ and "/" not in args[0] and (program := shutil.which(args[0])):
            record["program"] = from_home(program)
        files.write_record(self.job.plan, "ok", record)
        shutil.rmtree(logs, ignore_errors=True)
        return "ok"

    def _keep_logs(self, files: TaskFiles) -> tuple[dict[str, int], list[str]]:
        metrics = [metric["name"] for metric in self.job.plan.raw.get("metrics", ())]
        return keep_logs(files.out, files.kept, self.secrets, metrics)

    def _clear_up(self, files: TaskFiles, logs: Path, resumes: bool) -> None:
        """After an earlier attempt, however that ended."""
        if files.out.exists():
            kill_marked(str(files.out))  # its reaper may have died with its supervisor
        clear_overlay(files.overlay)
        left = {"cwd": files.overlay} | ({} if resumes else {"out": files.out, "output.log": files.log})
        self._set_aside(files, left, "left in an earlier attempt")
        for ours in (files.kept, *(() if resumes else (logs,))):
            shutil.rmtree(ours, ignore_errors=True)
        for folder in (files.log.parent, files.out.parent, files.out):
            folder.mkdir(exist_ok=True)

    def _set_aside(self, files: TaskFiles, paths: dict[str, Path], what: str) -> list[str]:
        study, label = self.job.plan.folder, files.out.name.rpartition("-")[0] or files.out.name
        if not (place := move_aside(study / ".work" / "attempts" / files.out.name, paths)):
            return []
        emit("note", message=f"What {label} {what} is now in {place}.")
        return [f"What it {what} is in {place.relative_to(study)}."]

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
        with files.log.open("ab") as file:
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
            notes.append(f"Past {WHOLE_BYTES >> 20} MiB, its log leaves out long lines that hold no value.")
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
