import { existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { cpus, release } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { execa } from "execa";
import { InputError } from "../../core/errors";
import { hasGpu } from "../../core/gpu";
import { digest } from "../../core/identity";
import { cachePath, packagePath } from "../../core/paths";
import { withLock } from "../../files/lock";
import { refuseUnwritable, writeIfChanged } from "../../files/write";

/** The oldest Python that the pinned numpy supports. */
const MIN_PYTHON = "3.11";
/** The first that the pinned torch has no build for. */
const TOO_NEW = "3.15";
/** macOS 14, the oldest that it has one for. */
const MIN_DARWIN = "23";

const CANDIDATES = ["python3", "python", "python3.13", "python3.12", "python3.11", "python3.14"];

export interface Python {
  executable: string;
  /** The private environment's folder; null for the interpreter that `YARDSTICK_PYTHON` names. */
  managed: string | null;
  /** What to add to the environment so that it finds the `yardstick` package. */
  env: Record<string, string>;
  /** What pip needs to take the build of torch that suits the GPU; empty for PyPI's own. */
  torchBuild?: string[];
}

export interface SetupOptions {
  onMessage?: (message: string) => void;
  signal?: AbortSignal;
  /** Whether it is to train on a GPU, or on those of a cluster's nodes. Default: whether this machine has one. */
  gpu?: boolean | "elsewhere";
  /** False for the small environment, in which a study of commands and JupyterLab need no torch. */
  torch?: boolean;
}

/** What `python -m yardstick.gpu --json` prints. A fault comes with its cure. */
export interface GpuSurvey {
  gpus: string[];
  pip: string[];
  fault: string | null;
  compiler_fault: string | null;
}

export type RequirementSet = "base" | "cuda" | "finetuning" | "command" | "lab" | "dev";

export const requirementsFile = (set: RequirementSet) => packagePath("python", "requirements", `${set}.txt`);

export function readRequirements(set: RequirementSet): string[] {
  const lines = readFileSync(requirementsFile(set), "utf8").split("\n");
  return lines.map((line) => line.replace(/(^|\s)#.*/, "").trim()).filter(Boolean);
}

/** Puts this version's `yardstick` package into `folder`, in place of any earlier copy. */
export function copyPythonPackage(folder: string): void {
  const [source, target] = [packagePath("python", "yardstick"), join(folder, "yardstick")];
  rmSync(target, { recursive: true, force: true });
  for (const file of readdirSync(source, { recursive: true, encoding: "utf8" })) {
    if (file.includes("__pycache__") || !statSync(join(source, file)).isFile()) continue;
    writeIfChanged(join(target, file), readFileSync(join(source, file)));
  }
}

/** Start-up hooks and imports may print before a program does. */
export const lastLine = (output: string): string => output.split("\n").at(-1) ?? "";

/** An interpreter's version, such as `3.11.7`; null if it does not start. */
export async function pythonVersion(executable: string): Promise<string | null> {
  const { stdout, failed } = await execa(executable, ["--version"], { reject: false, timeout: 60_000 });
  return failed ? null : (/^Python (\d+\.\d+\S*)/.exec(stdout)?.[1] ?? null);
}

const isAtLeast = (version: string | null, least: string): boolean =>
  version !== null && version.localeCompare(least, "en", { numeric: true }) >= 0;

/** Why the pinned torch cannot be installed on this system; null if it can. */
export function whyNoTorch(platform = process.platform, cpu = cpus()[0]?.model ?? "", kernel = release()) {
  const isIntel = /intel/i.test(cpu);
  if (platform !== "darwin" || (!isIntel && isAtLeast(kernel, MIN_DARWIN))) return null;
  return `${readRequirements("base")[0]} has no build for ${isIntel ? "Intel Macs" : "macOS 13 or older"}. Set YARDSTICK_PYTHON to an interpreter with an older torch, or train elsewhere with \`yardstick export\`. A study of your own command needs no torch.`;
}

/** With `torch`, one that the pinned torch can be installed in. */
export async function findSystemPython({ torch = false } = {}): Promise<string> {
  const unsupported = torch && whyNoTorch();
  if (unsupported) throw new InputError(unsupported);
  let fault = `No Python ${MIN_PYTHON} or newer is on the PATH. Install one`;
  for (const candidate of CANDIDATES) {
    const version = await pythonVersion(candidate);
    if (torch && isAtLeast(version, TOO_NEW)) {
      fault = `${readRequirements("base")[0]} has no build for Python ${version}. Install Python ${MIN_PYTHON} or newer but before ${TOO_NEW}`;
    } else if (isAtLeast(version, MIN_PYTHON)) return candidate;
  }
  throw new InputError(`${fault}, or set YARDSTICK_PYTHON.`);
}

/** Does `work` unless it is done, while no other process sets up `folder`. */
export async function setUpOnce(
  folder: string,
  { onMessage, signal }: SetupOptions,
  isDone: () => boolean | Promise<boolean>,
  work: () => Promise<void>,
): Promise<void> {
  if (await isDone()) return;
  const onWait = () => onMessage?.("Waiting for another command to finish setting up Python");
  const unlessDone = async () => (await isDone()) || work();
  await withLock(`${folder}.lock`, { signal, onWait }, unlessDone).catch(
    refuseUnwritable(folder, "YARDSTICK_CACHE"),
  );
}

const ownVariables = (): Python["env"] => ({
  PYTHONPATH: [packagePath("python"), process.env.PYTHONPATH].filter(Boolean).join(delimiter),
  // Keeps bytecode out of the installed package, and still spares torch a compile at each start.
  PYTHONPYCACHEPREFIX: cachePath("bytecode"),
  PYTHONDONTWRITEBYTECODE: "",
  // A module in the working folder must neither hide ours nor change a run unseen by its identity.
  PYTHONSAFEPATH: "1",
});

/** Asks nvidia-smi, by way of any interpreter. This machine's GPUs say nothing of those `elsewhere`. */
export async function surveyGpus(executable: string, gpu: SetupOptions["gpu"]): Promise<GpuSurvey> {
  const env = { ...ownVariables(), ...(gpu === true ? {} : { CUDA_VISIBLE_DEVICES: "" }) };
  const { stdout } = await execa(executable, ["-m", "yardstick.gpu", "--json"], { env });
  return JSON.parse(lastLine(stdout));
}

/** The interpreter that would be used, whether or not it has been set up. It refuses a GPU that no build suits. */
export async function locatePython({ gpu = hasGpu(), torch = true }: SetupOptions = {}): Promise<Python> {
  const [named, env] = [process.env.YARDSTICK_PYTHON, ownVariables()];
  if (named) return { executable: named.includes("/") ? resolve(named) : named, managed: null, env };
  const survey = torch && gpu ? await surveyGpus(await findSystemPython(), gpu) : undefined;
  if (survey?.fault) throw new InputError(survey.fault);
  // A cluster's login node and its GPU nodes share a home folder, and need different builds of torch.
  const build = survey ? (survey.pip[0]?.split("+")[1] ?? "cuda") : "cpu";
  const folder = cachePath("python", torch ? `${build}-${digest(readRequirements("base"))}` : "small");
  return { executable: join(folder, "bin", "python"), managed: folder, env, torchBuild: survey?.pip };
}

/**
 * A hash of the code behind each import path, as the interpreter that trains here sees it. Nothing is
 * installed for this, and without a Python nothing is known.
 */
export async function fingerprint(importPaths: string[]): Promise<Record<string, string>> {
  const located = await locatePython().catch(() => undefined);
  const isThere = located && (located.managed === null || existsSync(located.executable));
  const executable = isThere ? located.executable : await findSystemPython().catch(() => undefined);
  if (!executable) return {};
  const args = ["-m", "yardstick.fingerprint", ...importPaths];
  const { exitCode, stdout, stderr } = await execa(executable, args, { env: ownVariables(), reject: false });
  if (exitCode === undefined) return {};
  if (exitCode === 0) return JSON.parse(lastLine(stdout));
  const cause = lastLine(stderr);
  throw new InputError(`${executable} cannot read the code of ${importPaths.join(", ")}: ${cause}`);
}

/** The interpreter that `YARDSTICK_PYTHON` names, or else a private environment, made now if need be. */
export async function resolvePython(options: SetupOptions = {}): Promise<Python> {
  if (process.platform === "win32")
    throw new InputError("Training needs Linux or macOS. On Windows, use WSL.");
  const python = await locatePython(options);
  const { executable, managed } = python;
  if (managed === null) {
    const version = await pythonVersion(executable);
    if (isAtLeast(version, MIN_PYTHON)) return python;
    const fault = `${executable} ${version ? `is Python ${version}` : "does not start"}`;
    throw new InputError(`YARDSTICK_PYTHON: ${fault}. Name Python ${MIN_PYTHON} or newer, or unset it.`);
  }
  const { torch = true, signal } = options;
  const has = (file: string): boolean => existsSync(join(managed, file));
  const suitsTorch = async () =>
    has("base.installed") || !isAtLeast(await pythonVersion(executable), TOO_NEW);
  // The executable is a link to the system's Python, which an upgrade may have removed.
  const isReady = () => has("created") && existsSync(executable) && (!torch || suitsTorch());
  await setUpOnce(managed, options, isReady, async () => {
    const system = await findSystemPython({ torch });
    options.onMessage?.(`Making a Python environment in ${managed}`);
    rmSync(managed, { recursive: true, force: true });
    await execa(system, ["-m", "venv", managed], { all: true, cancelSignal: signal }).catch(({ all }) => {
      signal?.throwIfAborted();
      const cure = "Install its venv module (apt install python3-venv), or set YARDSTICK_PYTHON.";
      throw new InputError(`${system} cannot make a virtual environment. ${cure}\n${all}`);
    });
    writeIfChanged(join(managed, "created"), "", "YARDSTICK_CACHE");
  });
  return python;
}
