import { execa } from "execa";
import { InputError } from "../../core/errors";
import { redact } from "../../files/secrets";
import { lastLine, type Python, type SetupOptions } from "./interpreter";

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
