/**
 * The packages that one study needs. They go into a cache folder on `PYTHONPATH`, so that no study changes
 * another's versions or the user's interpreter.
 */

import { existsSync, renameSync, rmSync } from "node:fs";
import { delimiter } from "node:path";
import { InputError } from "../../core/errors";
import { hasGpu } from "../../core/gpu";
import { digest } from "../../core/identity";
import { cachePath } from "../../core/paths";
import { mayUseFlashoptim } from "../../core/tasks";
import type { RunnableStudy } from "../../design/study";
import type { Work } from "../../design/work";
import { writeIfChanged } from "../../files/write";
import { requirementsOf } from "../../workloads/trainer/optimizers";
import type { Python, SetupOptions } from "./interpreter";
import { pythonVersion, readRequirements, resolvePython, setUpOnce } from "./interpreter";
import { ensurePackages, installedVersions, listAbsent, pip, projectOf, setUpPython } from "./packages";

interface Extras {
  /** The pip requirements of the arms and of fine-tuning. */
  requires: string[];
  /** The flashoptim commit, as a requirement to install without dependencies. */
  flashoptim?: string | null;
}

export function listExtras({ settings }: RunnableStudy, { workload, missing }: Work): Extras {
  const requires = missing.flatMap(requirementsOf);
  if (workload.requirements !== "base") requires.push(...readRequirements(workload.requirements));
  const archive = `flashoptim @ https://github.com/databricks/flashoptim/archive/${settings.flashoptimCommit}.zip`;
  return {
    requires: [...new Set(requires)].sort(),
    flashoptim: settings.flashoptimCommit && missing.some(mayUseFlashoptim) ? archive : null,
  };
}

function isSatisfied(requirement: string, installed: Map<string, string>): boolean {
  const [, name = "", pin] = /^([\w.-]+)(?:==([\w.+]+))?$/.exec(requirement) ?? [];
  const version = installed.get(projectOf(name));
  return version !== undefined && (pin === undefined || pin === version || pin === version.split("+")[0]);
}

/** The requirements and their dependencies, less all that the interpreter has: `--target` alone would bring a second torch. */
async function resolveAbsent(python: Python, requirements: string[], options: SetupOptions) {
  const args = ["install", "--dry-run", "--quiet", "--report", "-", ...requirements];
  const report = await pip(python, args, `find ${requirements.join(", ")}`, options);
  const listed: { is_direct: boolean; metadata: { name: string; version: string } }[] =
    JSON.parse(report).install;
  const needed = listed.filter(({ is_direct }) => !is_direct).map(({ metadata }) => metadata);
  const torch = needed.find(({ name }) => projectOf(name) === "torch");
  if (torch) {
    throw new InputError(
      `${requirements.join(", ")} would replace torch with ${torch.version}. Pin other versions, or set YARDSTICK_PYTHON to an interpreter that has them.`,
    );
  }
  const byUrl = requirements.filter((requirement) => /:\/\/|\.(whl|zip|tar\.gz)$/.test(requirement));
  return [...byUrl, ...needed.map(({ name, version }) => `${name}==${version}`)];
}

/** The same interpreter, seeing a folder of these packages too, and with `deps` of what they depend on. */
async function withFolder(python: Python, wanted: string[], options: SetupOptions, { deps = false } = {}) {
  const version = await pythonVersion(python.executable);
  const folder = cachePath("packages", digest([python.executable, version, wanted]));
  const isThere = () => existsSync(folder);
  await setUpOnce(folder, options, isThere, async () => {
    options.onMessage?.(`Installing ${wanted.join(", ")}`);
    const partial = `${folder}.partial`;
    rmSync(partial, { recursive: true, force: true });
    writeIfChanged(`${partial}/requested.txt`, `${wanted.join("\n")}\n`, "YARDSTICK_CACHE");
    const absent = deps ? await resolveAbsent(python, wanted, options) : wanted;
    const args = ["install", "--no-deps", "--no-compile", "--target", partial, ...absent];
    if (absent.length > 0) await pip(python, args, `install ${wanted.join(", ")}`, options);
    renameSync(partial, folder);
  });
  return { ...python, env: { ...python.env, PYTHONPATH: `${python.env.PYTHONPATH}${delimiter}${folder}` } };
}

/** The same interpreter, seeing the extras too. `library`: it is to run flashoptim, which needs CUDA. */
export async function withExtras(python: Python, extras: Extras, library: boolean, options: SetupOptions) {
  const installed = await installedVersions(python);
  const pinned = library && extras.flashoptim;
  const needsRelease = library && !pinned && !installed.has("flashoptim");
  const wanted = [...extras.requires, ...(needsRelease ? readRequirements("cuda") : [])];
  const extended = pinned ? await withFolder(python, [pinned], options) : python;
  if (wanted.every((requirement) => isSatisfied(requirement, installed))) return extended;
  return withFolder(extended, wanted, options, { deps: true });
}

/** A user's interpreter keeps the versions that it has, and gets the rest from the cache. */
export async function setUpSupervisor(options: SetupOptions): Promise<Python> {
  const python = await resolvePython({ ...options, torch: false });
  if (python.managed) return ensurePackages(python, ["command"], options);
  const absent = await listAbsent(python, ["command"]);
  return absent.length > 0 ? withFolder(python, absent, options) : python;
}

export async function setUpTraining(extras: Extras, flash: boolean, options: SetupOptions): Promise<Python> {
  const python = await setUpPython(["base"], options);
  const onRocm = flash && hasGpu("amd") && (await installedVersions(python)).get("torch")?.includes("rocm");
  return withExtras(python, extras, flash && Boolean(options.gpu || onRocm), options);
}
