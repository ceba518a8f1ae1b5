import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../../core/errors";
import { hasGpu } from "../../core/gpu";
import { digest } from "../../core/identity";
import { packagePath } from "../../core/paths";
import { writeIfChanged } from "../../files/write";
import {
  type Python,
  type RequirementSet,
  readRequirements,
  resolvePython,
  type SetupOptions,
  whileLocked,
} from "./interpreter";
import { indexArguments, installedVersions, pip, projectOf } from "./pip";

const requirementsFile = (set: RequirementSet) => packagePath("python", "requirements", `${set}.txt`);

/** A user's interpreter is never changed, and its versions are its own: they are recorded with each run. */
async function checkPresent(python: Python, sets: RequirementSet[]): Promise<void> {
  const installed = await installedVersions(python);
  const forEveryPlatform = sets.flatMap(readRequirements).filter((line) => !line.includes(";"));
  const absent = forEveryPlatform.filter((line) => !installed.has(projectOf(line)));
  if (absent.length === 0) return;
  throw new InputError(
    `YARDSTICK_PYTHON lacks ${absent.map(projectOf).join(", ")}. Unset it for a private environment, or run: ` +
      `${python.executable} -m pip install ${absent.join(" ")}`,
  );
}

async function installSet(python: Python, folder: string, set: RequirementSet, options: SetupOptions) {
  const wanted = readRequirements(set);
  const [done, begun] = [join(folder, `${set}.installed`), join(folder, `${set}.installing`)];
  const isDone = () => existsSync(done) && readFileSync(done, "utf8") === digest(wanted);
  if (isDone()) return;
  await whileLocked(folder, options, async () => {
    if (isDone()) return;
    const names = wanted.map(projectOf).join(", ");
    options.onMessage?.(`Installing ${names} (once; this can take a few minutes)`);
    const config = await pip(python, ["config", "list"], "read its settings", options);
    const machine = { gpu: Boolean(options.gpu ?? hasGpu()), platform: process.platform };
    const index = set === "base" ? [...python.torchBuild, ...indexArguments(config, machine)] : [];
    // pip takes a package that it was killed in the middle of for installed.
    const repair = existsSync(begun) ? ["--ignore-installed"] : [];
    writeIfChanged(begun, "", "YARDSTICK_CACHE");
    const files = ["--requirement", requirementsFile(set), "--constraint", requirementsFile("base")];
    await pip(
      python,
      ["install", "--no-compile", ...files, ...index, ...repair],
      `install ${set === "base" ? [names, ...python.torchBuild].join(" ") : names}`,
      options,
    );
    writeIfChanged(done, digest(wanted), "YARDSTICK_CACHE");
    rmSync(begun);
  });
}

/** Installs the pinned sets in the private environment, or checks that the user's interpreter has them. */
export async function ensurePackages(
  python: Python,
  sets: RequirementSet[],
  options: SetupOptions = {},
): Promise<void> {
  if (python.managed === null) return checkPresent(python, sets);
  for (const set of sets) await installSet(python, python.managed, set, options);
}

/** A Python that has these sets of packages. */
export async function setUpPython(sets: RequirementSet[], options: SetupOptions = {}): Promise<Python> {
  const python = await resolvePython({ ...options, torch: sets.includes("base") });
  await ensurePackages(python, sets, options);
  return python;
}
