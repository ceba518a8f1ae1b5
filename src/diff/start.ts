/** One start of a user's command under the hook, and what to say when it gives no recording. */

import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { InputError } from "../core/errors";
import { cachePath, packagePath } from "../core/paths";
import { readIfPresent } from "../files/read";
import { redact } from "../files/secrets";
import { pythonVersion } from "../launch/python/interpreter";
import { count, distinct, list } from "../stats/words/numbers";
import type { Base } from "./project";
import { isTrained, type Recording, recordingSchema } from "./recording";

const LAST_LINES = 15;

/** The order for `supervise/diff.py`. */
export interface Start {
  command: string[];
  cwd: string;
  /** The top of the repository, or else `cwd`. */
  project: string;
  base: Base | null;
  /** Every run has the same, so that none differs by its paths and compiled code is reused. */
  out: string;
  hook: { steps: number; reference?: string; nudge?: number };
}

type Ending = { code: number; error?: string };
/** What each rank writes. */
type RankRecord = Recording & { ranks: number; escaped?: string[] };

/** The launcher needs only the standard library. */
async function findPython([program = ""]: string[]): Promise<string> {
  const own = /python[\d.]*$/.test(program) ? program : undefined;
  for (const python of [process.env.YARDSTICK_PYTHON, "python3", "python", own])
    if (python && (await pythonVersion(python))) return python;
  throw new InputError("No Python is on the PATH. Activate your environment, or set YARDSTICK_PYTHON.");
}

const textIn = (out: string, file: string): string => readIfPresent(join(out, file))?.toString() ?? "";

function explain({ out, hook }: Start, { code, error }: Ending): string {
  const steps = Number(textIn(out, "step"));
  const printed = redact(textIn(out, "output").slice(-20_000).replaceAll(join(out, "view"), "")).trim();
  const lines = printed.split(/[\r\n]+/).slice(-LAST_LINES);
  const output = printed && `\nIts last output:\n  ${lines.join("\n  ")}`;
  if (error) return `cannot run: ${error}.`;
  if (code !== 0) {
    const ending = code < 0 ? `was killed by signal ${-code}` : `exited with code ${code}`;
    const blocked = /Permission denied/.test(output)
      ? " diff lets a shell or a compiled library write only inside the project."
      : "";
    return `${ending} after ${count(steps, "optimizer step")}.${blocked}${output}`;
  }
  if (steps > 0)
    return `ended after ${steps} of ${hook.steps} steps. Let it train for longer, or pass --steps ${steps}.`;
  return existsSync(join(out, "torch"))
    ? `ended without an optimizer step. diff needs a torch.optim.Optimizer whose step() is called.${output}`
    : `ended, and never imported PyTorch. diff needs a PyTorch script that runs on this machine.${output}`;
}

function collect(name: string, start: Start, ending: Ending): Recording {
  const files = readdirSync(start.out).sort();
  if (files.includes("several"))
    throw new InputError(`The ${name} trains in several separate processes. Give the command of just one.`);
  const records = files
    .filter((file) => file.endsWith(".record"))
    .map((file): RankRecord => JSON.parse(textIn(start.out, file)));
  const digests = records.map(({ tensors }) => tensors.filter(isTrained).map(({ digest }) => digest));
  const [first] = records;
  if (!first) throw new InputError(`The ${name} ${explain(start, ending)}`);
  if (!first.tensors.some(isTrained))
    throw new InputError(`The ${name}'s optimizer never had a gradient. Call backward() before step().`);
  if (first.escaped?.length)
    throw new InputError(
      `The ${name} loaded ${list(distinct(first.escaped))} from the working tree or an installed copy, not from the revision. Start the script by a relative path, and install your package with \`pip install -e\`. For compiled code, use a golden file.`,
    );
  const ranksDiffer = records.length < first.ranks || distinct(digests.map(String)).length > 1;
  const uploads = distinct(textIn(start.out, "uploads").split("\n").filter(Boolean));
  return recordingSchema.parse({ ...first, ranksDiffer, uploads });
}

/** `name` is what messages call this run. */
export async function record(name: string, start: Start, signal: AbortSignal): Promise<Recording> {
  await rm(start.out, { recursive: true, force: true });
  mkdirSync(start.out);
  const python = await findPython(start.command);
  signal.throwIfAborted();
  const launcher = execa(python, ["-B", "-E", "-S", "-m", "yardstick.supervise.diff"], {
    cwd: packagePath("python"),
    detached: true, // Ctrl-C reaches only us, and the launcher ends the command when its input closes.
    reject: false,
  });
  launcher.stdin.write(`${JSON.stringify({ ...start, compiled: cachePath("diff") })}\n`);
  signal.onabort = () => launcher.stdin.end();
  const { stdout, stderr, failed } = await launcher;
  signal.throwIfAborted();
  if (failed) throw new Error(`The launcher of diff failed.\n${redact(stderr)}`);
  return collect(name, start, JSON.parse(stdout));
}
