import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../../core/errors";
import { hasGpu } from "../../core/gpu";
import { digest } from "../../core/identity";
import { readIfPresent } from "../../files/read";
import { writeIfChanged } from "../../files/write";
import type { Python, RequirementSet, SetupOptions } from "./interpreter";
import { readRequirements, requirementsFile, resolvePython, setUpOnce } from "./interpreter";
import { indexArguments, installedVersions, pip, projectOf } from "./pip";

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
