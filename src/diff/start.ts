/** One start of a user's command under the hook, and what to say when it gives no recording. */

import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { InputError } from "../core/errors";
import { cachePath, packagePath } from "../core/paths";
import { readIfPresent, readJsonIfWhole } from "../files/read";
import { redact } from "../files/secrets";
import { pythonVersion } from "../launch/python/interpreter";
import { count, distinct, list } from "../stats/words/numbers";
import type { Base } from "./project";
import { type Recording, recordingSchema } from "./recording";

const LAST_LINES = 15;

export interface Start {
  /** What messages call this run. */
  name: string;
  command: string[];
  cwd: string;
  /** The top of the repository, or else `cwd`. */
  project: string;
  base: Base | null;
  scratch: string;
  hook: { steps: number; reference?: string; nudge?: number };
  signal: AbortSignal;
}

interface Ending {
  code: number;
  error?: string;
}

/** The launcher needs only the standard library. */
async function findPython([program = ""]: string[]): Promise<string> {
  const own = /python[\d.]*$/.test(program) ? program : undefined;
  for (const python of [process.env.YARDSTICK_PYTHON, "python3", "python", own])
    if (python && (await pythonVersion(python))) return python;
  throw new InputError("No Python is on the PATH. Activate your environment, or set YARDSTICK_PYTHON.");
}

function explain({ name, hook }: Start, out: string, { code, error }: Ending): string {
  const text = (file: string) => readIfPresent(join(out, file))?.toString() ?? "";
  const steps = Number(text("step"));
  const lines = redact(text("output").slice(-20_000).replaceAll(join(out, "view"), ""))
    .trim()
    .split(/[\r\n]+/);
  const tail = lines.slice(-LAST_LINES).join("\n  ");
  const output = tail && `\nIts last output:\n  ${tail}`;
  if (error) return `The ${name} cannot run: ${error}.`;
  if (code !== 0) {
    const ending = code < 0 ? `was killed by signal ${-code}` : `exited with code ${code}`;
    const blocked = /Permission denied/.test(tail)
      ? " diff lets a shell or a compiled library write only inside the project."
      : "";
    return `The ${name} ${ending} after ${count(steps, "optimizer step")}.${blocked}${output}`;
  }
  if (steps > 0)
    return `The ${name} ended after ${steps} of ${hook.steps} steps. Let it train for longer, or pass --steps ${steps}.`;
  return existsSync(join(out, "torch"))
    ? `The ${name} ended without an optimizer step. diff needs a torch.optim.Optimizer whose step() is called.${output}`
    : `The ${name} ended, and never imported PyTorch. diff needs a PyTorch script that runs on this machine.${output}`;
}

function collect(start: Start, out: string, ending: Ending): Recording {
  if (existsSync(join(out, "several")))
    throw new InputError(
      `The ${start.name} trains in several separate processes. Give the command of one of them.`,
    );
  const files = readdirSync(out).filter((file) => file.endsWith(".record"));
  const records = files
    .sort()
    .map((file) => readJsonIfWhole(join(out, file)) as Recording & { ranks: number; escaped?: string[] });
  const [first] = records;
  if (!first) throw new InputError(explain(start, out, ending));
  if (!first.tensors.some(({ role }) => role === "trained"))
    throw new InputError(
      `The ${start.name}'s optimizer never had a gradient. Call backward() before step().`,
    );
  if (first.escaped?.length) {
    throw new InputError(
      `The ${start.name} loaded ${list(distinct(first.escaped))} from the working tree or an installed copy, not from the revision. Start the script by a relative path, and install your package with \`pip install -e\`. For compiled code, use a golden file.`,
    );
  }
  const digests = records.map(({ tensors }) =>
    tensors.flatMap(({ role, digest }) => (role === "trained" ? digest : [])).join(),
  );
  const ranksDiffer = records.length < first.ranks || distinct(digests).length > 1;
  const uploads = distinct(readIfPresent(join(out, "uploads"))?.toString().trim().split("\n") ?? []);
  return recordingSchema.parse({ ...first, ranksDiffer, uploads });
}

export async function record(start: Start): Promise<Recording> {
  const { command, cwd, project, base, scratch, hook, signal } = start;
  // Every run has the same paths, so that none differs by them and compiled code is reused.
  const out = join(scratch, "run");
  await rm(out, { recursive: true, force: true });
  mkdirSync(out);
  const python = await findPython(command);
  signal.throwIfAborted();
  const launcher = execa(python, ["-B", "-E", "-S", "-m", "yardstick.supervise.diff"], {
    cwd: packagePath("python"),
    detached: true, // Ctrl-C reaches only us, and the launcher ends the command when its input closes.
    reject: false,
  });
  launcher.stdin.write(
    `${JSON.stringify({ command, cwd, project, base, hook, out, compiled: cachePath("diff") })}\n`,
  );
  const stop = () => launcher.stdin.end();
  signal.addEventListener("abort", stop);
  const { stdout, stderr, failed } = await launcher;
  signal.removeEventListener("abort", stop);
  signal.throwIfAborted();
  if (failed) throw new Error(`The launcher of diff failed.\n${redact(stderr)}`);
  return collect(start, out, JSON.parse(stdout));
}
