import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { InputError } from "../../core/errors";
import { hasGpu } from "../../core/gpu";
import { digest } from "../../core/identity";
import { readIfPresent } from "../../files/read";
import { redact } from "../../files/secrets";
import { writeIfChanged } from "../../files/write";
import type { Python, RequirementSet, SetupOptions } from "./interpreter";
import { lastLine, readRequirements, requirementsFile, resolvePython, setUpOnce } from "./interpreter";

const CPU_WHEELS = "https://download.pytorch.org/whl/cpu";
const SHOWN_LINES = 12;

const PRINT_VERSIONS = `
import importlib.metadata, json
found = reversed(list(importlib.metadata.distributions()))
print(json.dumps([[d.metadata.get("Name"), d.version] for d in found if d.metadata.get("Name")]))`;

/** A requirement's project, spelt as pip compares them. */
export function projectOf(requirement: string): string {
  return (/^[\w.-]+/.exec(requirement)?.[0] ?? "").toLowerCase().replace(/[-_.]+/g, "-");
}

/** The version of each project that the interpreter sees. It imports none of them. */
export async function installedVersions(python: Python): Promise<Map<string, string>> {
  const { stdout } = await execa(python.executable, ["-c", PRINT_VERSIONS], { env: python.env });
  const pairs: [string, string][] = JSON.parse(lastLine(stdout));
  return new Map(pairs.map(([name, version]) => [projectOf(name), version]));
}

/** Runs pip with the user's own settings, and gives its standard output. `goal` ends "pip could not ...". */
export async function pip(python: Python, args: string[], goal: string, { signal }: SetupOptions) {
  const { failed, stdout, stderr } = await execa(python.executable, ["-m", "pip", ...args], {
    env: { PIP_DISABLE_PIP_VERSION_CHECK: "1", PIP_NO_INPUT: "1", PIP_USER: "0" },
    stdin: "ignore",
    reject: false,
    cancelSignal: signal,
  });
  signal?.throwIfAborted();
  if (!failed) return stdout;
  const tail = redact(stderr).split("\n").slice(-SHOWN_LINES).join("\n");
  // pip lists the versions that it found, so an index did answer.
  const cure = /from versions: \d/.test(stderr)
    ? "Your index has no build of that version for this Python and system. Set YARDSTICK_PYTHON to one that has the package"
    : "Check the network and your pip settings, then try again";
  throw new InputError(`pip could not ${goal}. ${cure}.\n${tail}`);
}

/**
 * On Linux the default torch brings several gigabytes of CUDA libraries. Spare a machine without a GPU,
 * unless the output of `pip config list` shows that the user has said where packages come from.
 */
export function indexArguments(pipConfig: string, machine: { gpu: boolean; platform: string }): string[] {
  const namesSource = /\.((extra-)?index-url|find-links|no-index|constraint)=/.test(pipConfig);
  return machine.gpu || machine.platform !== "linux" || namesSource ? [] : ["--extra-index-url", CPU_WHEELS];
}

/** What a user's interpreter lacks of these sets. Its versions are its own: they are recorded with each run. */
export async function listAbsent(python: Python, sets: RequirementSet[]): Promise<string[]> {
  const installed = await installedVersions(python);
  const forEveryPlatform = sets.flatMap(readRequirements).filter((line) => !line.includes(";"));
  return forEveryPlatform.filter((line) => !installed.has(projectOf(line)));
}

async function installSet(python: Python, folder: string, set: RequirementSet, options: SetupOptions) {
  const wanted = readRequirements(set);
  const [done, begun] = [join(folder, `${set}.installed`), join(folder, `${set}.installing`)];
  const isDone = () => `${readIfPresent(done)}` === digest(wanted);
  await setUpOnce(folder, options, isDone, async () => {
    const names = wanted.map(projectOf).join(", ");
    options.onMessage?.(`Installing ${names} (once; this can take a few minutes)`);
    const config = await pip(python, ["config", "list"], "read its settings", options);
    const machine = { gpu: Boolean(options.gpu ?? hasGpu()), platform: process.platform };
    const build = (set === "base" && python.torchBuild) || [];
    const index = set === "base" ? indexArguments(config, machine) : [];
    // pip takes a package that it was killed in the middle of for installed.
    const repair = existsSync(begun) ? ["--ignore-installed"] : [];
    writeIfChanged(begun, "", "YARDSTICK_CACHE");
    const files = ["--requirement", requirementsFile(set), "--constraint", requirementsFile("base")];
    const args = ["install", "--no-compile", ...files, ...build, ...index, ...repair];
    await pip(python, args, ["install", names, ...build].join(" "), options);
    writeIfChanged(done, digest(wanted), "YARDSTICK_CACHE");
    rmSync(begun);
  });
}

/** Installs the pinned sets in the private environment. A user's interpreter is only checked, and never changed. */
export async function ensurePackages(python: Python, sets: RequirementSet[], options: SetupOptions = {}) {
  if (python.managed) for (const set of sets) await installSet(python, python.managed, set, options);
  const absent = python.managed ? [] : await listAbsent(python, sets);
  if (absent.length === 0) return python;
  throw new InputError(
    `YARDSTICK_PYTHON lacks ${absent.map(projectOf).join(", ")}. Unset it for a private environment, or run: ` +
      `${python.executable} -m pip install ${absent.join(" ")}`,
  );
}

/** A Python that has these sets of packages. */
export async function setUpPython(sets: RequirementSet[], options: SetupOptions = {}): Promise<Python> {
  return ensurePackages(await resolvePython({ ...options, torch: sets.includes("base") }), sets, options);
}
