import { join } from "node:path";
import { describe, expect, it } from "vitest";
import type { CommandTask, RunTask } from "../core/plan";
import { labelTask } from "../core/tasks";
import { summarizeTuning } from "../stats/tuning";
import { recordVerdictsSeen } from "../store/history";
import { scratchFolder, write } from "../testing/scratch";
import { compareStudy } from "../verdict/study";
import { loadStudy } from "./load";
import { openStudy } from "./open";
import { savePlanned } from "./planning";
import type { SettingsInput } from "./settings/schema";
import { finish, makeStudy, open, SMALL, workOf, writeCommandResult, writeRecord } from "./testing/studies";
import { findWork, type Selection } from "./work";

/** The made-up script's arguments. */
type Truth = (run: { arm: string; seed: number; lr: number; steps: number }) => number | "fails" | "raises";

const noise = (seed: number): number => Math.sin(seed * 12.9898) * 0.001;

function commandStudy(changes: SettingsInput): string {
  const command = ["train", "{arm}", "{seed}", "{lr}", "{steps}"];
  const settings = { command, vars: { lr: 0.01, steps: 100 }, arms: ["a", "b"], seeds: 2, ...changes };
  return join(write(join(scratchFolder(), "study.json"), JSON.stringify(settings)), "..");
}

/** Runs rounds until none is left, and gives each round's labels. */
async function runRounds(dir: string, truth: Truth, selection: Selection = {}): Promise<string[][]> {
  const [rounds, skip] = [[] as string[][], new Set<string>()];
  for (;;) {
    const work = await findWork(open(dir), { ...selection, skip }, { fetch: false, everything: true });
    await savePlanned(open(dir), work);
    if (work.missing.length === 0) return rounds;
    for (const task of work.missing as CommandTask[]) {
      const [seed = 0, lr = 0, steps = 0] = task.command.slice(2).map(Number);
      const value = truth({ arm: task.arm, seed, lr, steps });
      const message = value === "raises" ? "Its output ends:\nValueError: loss is NaN" : "No such file.";
      if (typeof value === "number") writeCommandResult(dir, task, { val_loss: value });
      else if (skip.add(task.id)) writeRecord(dir, task, { status: "failed", message });
    }
    rounds.push(work.missing.map(labelTask));
    await recordVerdictsSeen(dir, await loadStudy(open(dir)));
    if (!work.more) return rounds;
  }
}

describe("tuning", () => {
  const bowl: Truth = ({ arm, seed, lr }) =>
    2 + noise(seed) + 0.1 * Math.log2(lr / (arm === "a" ? 0.01 : 0.04)) ** 2;

  it("finds each arm's own best value on other seeds, and then runs the seeds with it", async () => {
    const dir = commandStudy({ tune: { lr: "auto" } });
    await runRounds(dir, bowl);
    const { plan, runs, auxiliary = [] } = await loadStudy(open(dir));
    expect(
      plan.arms.map(({ tuning, vars }) => [tuning?.[0]?.best, tuning?.[0]?.tried.length, vars?.lr]),
    ).toEqual([
      [0.01, 5, 0.01],
      [0.04, 7, 0.04],
    ]);
    expect(runs.map(({ label, command }) => `${label} ${command?.task.command[3]}`)).toEqual([
      "a_s0 0.01",
      "a_s1 0.01",
      "b_s0 0.04",
      "b_s1 0.04",
    ]);
    expect(new Set(auxiliary.map(({ command }) => command?.task.seed))).toEqual(new Set([1_000_000]));
    expect(await runRounds(dir, bowl)).toEqual([]);
  });

  it("waits for a failed trial, and does not take it for a bad value", async () => {
    const dir = commandStudy({ tune: { lr: [0.01, 0.02, 0.04] }, vars: { steps: 1 } });
    await runRounds(dir, (run) => (run.arm === "b" && run.lr === 0.04 ? "fails" : bowl(run)));
    expect((await loadStudy(open(dir))).runs.map(({ label }) => label)).toEqual(["a_s0", "a_s1"]);
    expect(compareStudy(await loadStudy(open(dir)))[0]).toMatchObject({
      provisional: false,
      warnings: [
        { message: expect.stringContaining("waits for b_lr=0.04_s1000000, which failed") },
        { code: "unfair-tuning" },
      ],
    });
    expect(await runRounds(dir, bowl)).toEqual([["b_lr=0.04_s1000000"], ["b_s0", "b_s1"]]);
  });

  /** Both arms do best at 1, but on the first tuning seed `a` is lucky at 2. */
  const lucky =
    (gap: number, cost: number): Truth =>
    ({ arm, seed, lr }) => {
      const own = 30 * noise(seed) + 0.002 * Math.sin(seed * 7 + lr * 3 + arm.charCodeAt(0));
      const luck = seed === 1_000_000 && arm === "a" && lr === 2 ? -cost - 0.005 : 0;
      return 2 + own + luck + cost * Math.log2(lr) ** 2 + (arm === "b" ? gap : 0);
    };
  const tuned = () => commandStudy({ vars: { lr: 1, steps: 100 }, tune: { lr: [0.5, 1, 2, 4] }, seeds: 4 });

  it("runs a near tie on more seeds when it could turn the answer, and then the seeds again", async () => {
    const dir = tuned();
    const rounds = await runRounds(dir, lucky(0.025, 0.04));
    expect(rounds.map((round) => round.length)).toEqual([8, 8, 8, 4]);
    expect(rounds[2]).toContain("a_lr=1_s1000004");
    const results = await loadStudy(open(dir));
    expect(summarizeTuning(results)[0]?.sentence).toMatch(/for a is 1 .*near tie between 1 and 2/);
    expect(compareStudy(results)).toMatchObject([{ answer: "no", exploratory: false }]);
    expect([results.pending, await runRounds(dir, lucky(0.025, 0.04))]).toEqual([[], []]);
    // Another folder gets the runs that showed the tie too.
    const out = scratchFolder();
    await loadStudy(openStudy(dir, { out }));
    expect((await loadStudy(open(out))).pending).toEqual([]);
  });

  it("leaves a tie that cannot turn the answer alone, and one that still could undecided", async () => {
    expect(await runRounds(tuned(), lucky(0.5, 0.04))).toHaveLength(2);
    const dir = tuned();
    // On the further seeds, 2 is by turns far better than 1 and far worse.
    const swing = ({ seed, lr }: Parameters<Truth>[0]) =>
      seed > 1_000_000 && lr === 2 ? (-1) ** seed / 10 - 0.05 : 0;
    await runRounds(dir, (run) => Number(lucky(0.025, 0.04)(run)) + swing(run));
    const [found] = compareStudy(await loadStudy(open(dir)));
    expect(found).toMatchObject({
      answer: "undecided",
      headline: expect.stringContaining('Raise "tuneSeeds"'),
    });
  });

  it("takes a script that stops on a NaN for a bad value, and does not try it again", async () => {
    const dir = commandStudy({ tune: { lr: [0.01, 0.02, 0.04] } });
    await runRounds(dir, (run) => (run.lr === 0.04 ? "raises" : bowl(run)));
    const { plan, failures, runs } = await loadStudy(open(dir));
    expect(plan.arms[1]?.tuning?.[0]).toMatchObject({ best: 0.02, tried: [{}, {}, { diverged: true }] });
    expect([failures, runs.length, await runRounds(dir, bowl)]).toEqual([[], 4, []]);
  });

  it("turns an optimizer's own lr, and scores on validation windows that the verdict does not use", async () => {
    const mine = { name: "mine", optimizer: { import: "torch.optim.SGD", args: { lr: 0.5 } } };
    const { missing, later } = await workOf(makeStudy({ arms: [mine], tune: { lr: "auto" } }));
    const validation = { rows: 4, skip: 4 };
    expect(missing).toMatchObject(
      [0.25, 0.5, 1].map((lr) => ({ role: "tune", optimizer: { args: { lr } }, validation })),
    );
    expect(later).toMatchObject([{ expected: 3 + 2, greatest: 7 + 2 }]);
  });

  it.each<[SettingsInput, string]>([
    [{ tune: { learning_rate: "auto" } }, 'tune.learning_rate: the arm "ref" has no numeric setting'],
    [{ tune: { batch: [1, 2.5] } }, "batch cannot be 2.5"],
    [{ tune: { clip: "auto" }, recipe: { clip: 0 } }, "needs a positive clip"],
    [
      { tune: { lr: "auto" }, recipe: { ...SMALL.recipe, evalBatches: 500 } },
      "no validation tokens are left",
    ],
    [{ scales: [{ name: "x" }, { name: "y" }] }, 'scales "x" and "y" are the same setup'],
    [{ scales: [{ name: "x", arms: ["flsh"] }] }, 'scales[0].arms: the study has no arm "flsh"'],
    [{ seeds: { until: "decided" }, arms: [{ name: "ref", seeds: 4 }, "flash"] }, '"ref" has no seed 4'],
  ])("refuses %j", async (changes, message) => {
    await expect(async () => workOf(makeStudy(changes))).rejects.toThrow(message);
  });
});

it.each([
  ["b", "undecided"],
  ["a", "yes"],
])("a failed run of %s leaves the answer %s", async (arm, answer) => {
  const dir = commandStudy({ seeds: 4, margin: 0.02 });
  await runRounds(dir, (run) =>
    run.arm === arm && run.seed === 2 ? "fails" : 2 + noise(run.seed + Number(run.arm === "b")),
  );
  expect(compareStudy(await loadStudy(open(dir)))).toMatchObject([
    { answer, verdict: answer === "yes" ? "equivalent" : "inconclusive" },
  ]);
});

describe("seeds until decided", () => {
  const seeds = { until: "decided", max: 12 } as const;
  const gaps: Record<string, (seed: number) => number> = {
    a: () => 0,
    bad: (seed) => 1 + noise(seed + 1),
    close: (seed) => 0.01 + (seed % 2 ? 0.02 : -0.02),
  };
  const truth: Truth = ({ arm, seed }) => 2 + 30 * noise(seed) + (gaps[arm]?.(seed) ?? 0);

  it("stop for each candidate at its answer or the limit, and are not exploratory", async () => {
    const dir = commandStudy({ seeds, arms: ["a", "bad", "close"] });
    await runRounds(dir, truth);
    const results = await loadStudy(open(dir));
    const counts = ["a", "bad", "close"].map((arm) => results.runs.filter((run) => run.arm === arm).length);
    expect(counts[1]).toBeLessThanOrEqual(4);
    expect([counts[0], counts[2], results.pending]).toEqual([12, 12, []]);
    expect(compareStudy(results)).toMatchObject([
      { answer: "no", exploratory: false },
      { answer: "undecided", exploratory: false },
    ]);
  });

  it("come several in a round, when fewer could not decide", async () => {
    const rounds = await runRounds(commandStudy({ seeds, arms: ["a", "close"] }), truth);
    expect(rounds.flat()).toHaveLength(24);
    expect(rounds.length).toBeLessThanOrEqual(4);
  });

  it("give a candidate with seeds of its own their partners, and no warning of the rest", async () => {
    const dir = commandStudy({ seeds, arms: ["a", { name: "bad", seeds: [4, 5] }] });
    await runRounds(dir, truth);
    const results = await loadStudy(open(dir));
    expect(compareStudy(results)).toMatchObject([{ paired: true, sequential: null, warnings: [] }]);
  });

  it("give each run at another length its partner", async () => {
    const dir = commandStudy({ seeds, arms: ["a", "bad"], speedup: { lengths: [2], seeds: 5 } });
    expect((await runRounds(dir, truth))[0]).toEqual(expect.arrayContaining(["a_s4", "a_steps=200_s4"]));
  });

  it("never skip over a failed run", async () => {
    const dir = commandStudy({ seeds, arms: ["a", "close"] });
    await runRounds(dir, (run) => (run.seed === 4 && run.arm === "close" ? "fails" : truth(run)));
    expect((await workOf(dir)).missing.map(labelTask)).toEqual(["close_s4"]);
  });

  it("stop at the limit of GPU-hours", async () => {
    const dir = commandStudy({ seeds, arms: ["a", "close"] });
    const maxGpuHours = 8.5 / 3600;
    const rounds = await runRounds(dir, truth, { maxGpuHours });
    expect(rounds.map(({ length }) => length)).toEqual([1, 5, 2]);
    expect((await findWork(open(dir), { maxGpuHours }, { fetch: false })).notes).toEqual([
      expect.stringContaining("Stopped at the limit"),
    ]);
  });
});

describe("scales and other lengths", () => {
  it("give each scale its own runs and verdict, and reuse the study without scales", async () => {
    const dir = makeStudy();
    await finish(dir);
    const scales = [{ name: "small" }, { name: "wide", recipe: { batch: 4 } }];
    write(join(dir, "study.json"), JSON.stringify({ ...SMALL, scales }));
    expect((await workOf(dir)).missing.map(labelTask)).toEqual([
      "wide_ref_s0",
      "wide_flash_s0",
      "wide_flash_s1",
      "wide_ref_s1",
    ]);
    await finish(dir);
    expect(compareStudy(await loadStudy(open(dir)))).toMatchObject(
      scales.map(({ name }) => ({ scale: name, candidate: "flash" })),
    );
  });

  it("let a scale choose its arms and seeds", async () => {
    const scales = [{ name: "s" }, { name: "l", vars: { steps: 200 }, arms: ["c"], seeds: [7] }];
    const { missing } = await workOf(commandStudy({ arms: ["a", "b", "c"], scales }));
    expect(missing.map(labelTask).slice(6)).toEqual(["l_a_s7", "l_c_s7"]);
  });

  it("train the reference alone at other lengths, each with its own schedule", async () => {
    const { missing, plan } = await workOf(makeStudy({ speedup: { lengths: [0.5, 1, 2] } }));
    const others = (missing as RunTask[]).filter(({ role }) => role === "length");
    expect(
      others.map(({ arm, initSeed, recipe }) => [arm, initSeed, recipe.steps, recipe.warmup].join()),
    ).toEqual(["ref,0,6,1", "ref,1,6,1", "ref,0,24,4", "ref,1,24,4"]);
    expect(plan.arms[0]?.lengths?.flatMap(({ ids }) => ids)).toEqual(others.map(({ id }) => id));
  });
});
