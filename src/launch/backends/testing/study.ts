import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { cachePath } from "../../../core/paths";
import { put, sandbox, shardBytes } from "../../../corpus/testing/files";
import { openStudy } from "../../../design/open";
import type { SettingsInput } from "../../../design/settings/schema";
import type { Study } from "../../../design/study";
import { COMMAND, SCRIPT } from "../../../testing/command";
import type { Progress } from "../../progress";
import { setUpPython } from "../../python/packages";
import { type RunOptions, type RunOutcome, runStudy } from "../../run";

/** Shell syntax, and the patterns that Slurm expands in file names. If any of it runs, `ran` appears. */
const HOSTILE = `=it's "$(touch ran)" \`touch ran\`; %j #SBATCH`;

/** AdamW that crawls while a file exists, so that a test decides how long a run lasts. */
const HELD_ADAMW = `import os, time, torch

def build(model, lr, hold):
    optimizer = torch.optim.AdamW(model.parameters(), lr=lr)
    optimizer.register_step_pre_hook(lambda *_: time.sleep(0.5 if os.path.exists(hold) else 0))
    return optimizer
`;

/** A study of small real runs, in a folder with a hostile name, and what its commands have said. */
export class SmallStudy {
  readonly messages: string[] = [];
  /** The furthest step that any run has reported. */
  step = 0;

  private constructor(
    readonly folder: string,
    readonly python: string,
  ) {}

  static async create(): Promise<SmallStudy> {
    const [{ executable, env }, cache] = [await setUpPython(["base"]), cachePath()];
    const folder = join(sandbox(), HOSTILE);
    // Python's bytecode is in the user's cache, and compiling torch anew for each test is slow.
    vi.stubEnv("YARDSTICK_CACHE", cache);
    vi.stubEnv("YARDSTICK_PYTHON", executable);
    vi.stubEnv("PYTHONPYCACHEPREFIX", env.PYTHONPYCACHEPREFIX);
    put(folder, "held.py", HELD_ADAMW);
    put(folder, `${HOSTILE}.bin`, shardBytes(20_000));
    put(folder, "val.bin", shardBytes(2000, 1));
    return new SmallStudy(folder, executable);
  }

  write(settings: SettingsInput): void {
    const optimizer = { file: "held.py", factory: "build", args: { hold: join(this.folder, "hold") } };
    const small: SettingsInput = {
      name: HOSTILE,
      model: "gpt-tiny",
      corpus: { train: `${HOSTILE}.bin`, val: "val.bin", vocab: 2048 },
      recipe: { steps: 200, batch: 1, context: 8, warmup: 5, evalEvery: 0, evalBatches: 2 },
      arms: [{ name: HOSTILE, optimizer, probe: false }],
      seeds: 1,
    };
    put(this.folder, "study.json", JSON.stringify({ ...small, ...settings }));
  }

  /** A study of two rounds: four tuning runs, then three pairs, which its wide margin lets decide. */
  writeDesign(settings: SettingsInput): void {
    this.write({
      recipe: { steps: 10, batch: 1, context: 8, warmup: 2, evalEvery: 0, evalBatches: 2 },
      arms: ["ref", "flash"].map((name) => ({ name, probe: false })),
      tune: { lr: [1e-5, 3e-3] },
      seeds: { until: "decided", max: 8 },
      margin: 5,
      ...settings,
    });
  }

  /** A study of a user's script in place of ours. */
  writeCommand(settings: SettingsInput): void {
    put(this.folder, "train.sh", SCRIPT);
    put(this.folder, "study.json", JSON.stringify({ ...COMMAND, ...settings }));
  }

  open(out?: string): Study {
    return openStudy(this.folder, { out });
  }

  run(options: RunOptions & { out?: string } = {}): Promise<RunOutcome> {
    const onProgress = ({ message, active }: Progress): void => {
      if (message) this.messages.push(message);
      this.step = Math.max(this.step, ...active.map(({ step }) => step));
    };
    return runStudy(this.open(options.out), { ...options, onProgress });
  }

  hold(): void {
    put(this.folder, "hold", "");
  }

  release(): void {
    rmSync(join(this.folder, "hold"));
  }

  /** Every file in the study's folder whose relative path matches. */
  files(pattern: RegExp): string[] {
    const all = readdirSync(this.folder, { recursive: true, encoding: "utf8" });
    return all.filter((path) => pattern.test(path)).sort();
  }

  read(pattern: RegExp): string {
    return this.files(pattern)
      .map((path) => readFileSync(join(this.folder, path), "utf8"))
      .join("");
  }

  /** The loss column of the runs under `folder`, as it is written. */
  losses(folder = ""): string[] {
    const rows = this.read(new RegExp(`^${folder}runs/.*\\.csv$`)).split("\n");
    return rows.map((row) => row.split(",")[2] ?? "");
  }
}

export function until(condition: () => unknown): Promise<unknown> {
  return vi.waitUntil(condition, { timeout: 100_000, interval: 100 });
}
