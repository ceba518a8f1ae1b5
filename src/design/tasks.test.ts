import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { digest, type IdentityContext, identify } from "../core/identity";
import type { Corpus, RunTask } from "../core/plan";
import { labelTask } from "../core/tasks";
import { PRESET_NAMES } from "../workloads/trainer/settings";
import { parseSettings } from "./settings/parse";
import type { SettingsInput } from "./settings/schema";
import { listTasks } from "./tasks";

const shard = (sha256: string) => ({ path: `${sha256}.bin`, sha256, tokens: 1e8 });
const CORPUS: Corpus = { description: "text", vocab: 50_257, train: [shard("a")], val: shard("b") };

function list(input: SettingsInput, changes: Partial<IdentityContext> = {}) {
  const settings = parseSettings(input, "study.json");
  const { numerics = 1, corpus = CORPUS } = changes;
  const { arms, tasks } = listTasks(
    settings,
    ({ section }) => (section === "corpus" ? corpus : undefined) as never,
    numerics,
  ).plan;
  const runs = tasks.filter((task): task is RunTask => task.kind === "run");
  return {
    arms,
    tasks,
    runs,
    probes: tasks.filter((task) => task.kind === "probe"),
    ids: tasks.map(({ id }) => id),
  };
}

function countByArm(runs: RunTask[]): Record<string, number> {
  return Object.fromEntries(runs.map(({ arm }) => [arm, runs.filter((run) => run.arm === arm).length]));
}

describe("presets", () => {
  it("gpu: ten seeds of ref and flash, one of linear, 22 probes", () => {
    const { runs, probes } = list({ extends: "gpu" });
    expect(countByArm(runs)).toEqual({ ref: 10, flash: 10, linear: 1 });
    expect(probes).toHaveLength(22);
    expect(runs[0]?.recipe).toMatchObject({ steps: 1500, batch: 8, context: 1024, deterministic: true });
  });

  it("original: four runs in order, with their budgets and one data order", () => {
    const { runs, probes } = list({ extends: "original" });
    expect(runs.map((run) => [labelTask(run), run.timeBudgetS, run.dataSeed])).toEqual([
      ["ref_s0", 2400, 1234],
      ["flash_s0", 2400, 1234],
      ["ref_s1", 1200, 1234],
      ["linear_s0", 900, 1234],
    ]);
    expect(probes.map(labelTask)).toEqual(list({ extends: "gpu" }).probes.map(labelTask));
  });

  it("claims: the fixed design, which reuses all of gpu's results", () => {
    const { runs, ids, arms } = list({ extends: "claims" });
    const ablations = {
      companded: 3,
      linear_momentum: 3,
      linear_variance: 3,
      linear: 3,
      linear_fp32_scales: 3,
    };
    expect(countByArm(runs)).toEqual({ ref: 16, flash: 10, lion_ref: 5, lion_flash: 5, ...ablations });
    expect(ids).toEqual(expect.arrayContaining(list({ extends: "gpu" }).ids));
    const references = Object.fromEntries(arms.map(({ name, reference }) => [name, reference]));
    expect(references).toMatchObject({
      flash: "ref",
      lion_ref: null,
      lion_flash: "lion_ref",
      linear: "companded",
    });
  });

  it("change their identities only on purpose", () => {
    const digests = PRESET_NAMES.map((name) => `${name} ${digest(list({ extends: name }).ids.toSorted())}`);
    const libraries = digest(list({ arms: ["bitsandbytes", "torchao"] }).ids.toSorted());
    expect([...digests, libraries]).toMatchInlineSnapshot(`
      [
        "cpu 735514fac61f7d22",
        "gpu a48a897f962e50c9",
        "original bb19a9dd76fdf2a8",
        "claims 370ea9d3a100a3be",
        "paper 35a8238fa9c59300",
        "finetune 77d2be7c4eb3e6d2",
        "quick 6a12552db0e1c397",
        "454137877e70e338",
      ]
    `);
  });
});

describe("identity", () => {
  const base: SettingsInput = { seeds: 2, arms: ["ref", "flash"] };
  const { ids } = list(base);
  const changed = (other: ReturnType<typeof list>) =>
    other.tasks.filter(({ id }) => !ids.includes(id)).map(labelTask);
  const allRuns = ["ref_s0", "flash_s0", "flash_s1", "ref_s1"];

  it("ignores names, margins, time-outs, paths, and defaults that are spelt out", () => {
    const arms = [{ name: "mine", optimizer: { weights: "split24" as const } }, "ref"];
    const input = { arms, seeds: [1, 0], name: "x", margin: 0.5, probeTimeoutS: 1, recipe: { lr: 6e-4 } };
    const corpus = { ...CORPUS, description: "other", val: { ...CORPUS.val, path: "elsewhere" } };
    expect(list(input, { corpus }).ids.toSorted()).toEqual(ids.toSorted());
  });

  it("covers a setting that is added later, where it is given", () => {
    const context = { numerics: 1, corpus: CORPUS, flashoptimCommit: null };
    const [run] = list(base).runs as [RunTask];
    const isSame = (changes: object) => identify({ ...run, ...changes }, context) === run.id;
    const recipes = [undefined, 1].map((later) => ({ recipe: { ...run.recipe, later } }));
    expect([...recipes, { later: 1 }].map(isSame)).toEqual([true, false, false]);
  });

  it("changes for just the tasks that a change touches", () => {
    expect(changed(list({ ...base, seeds: 3 }))).toEqual(["ref_s2", "flash_s2"]);
    expect(changed(list({ ...base, recipe: { lr: 1e-3 } }))).toEqual(allRuns);
    expect(changed(list(base, { corpus: { ...CORPUS, val: shard("c") } }))).toEqual(allRuns);
    expect(changed(list(base, { numerics: 2 }))).toHaveLength(6);
    expect(changed(list({ ...base, flashoptimCommit: "a".repeat(40) }))).toEqual([
      "flash_gpt-124m",
      "flash_s0",
      "flash_s1",
    ]);
  });
});

describe("arms", () => {
  it("repeat the first seed, or keep only its data order", () => {
    const { runs } = list({ seeds: [7, 8], arms: [{ name: "ref", repeats: 1, weightsOnly: 1 }] });
    expect(runs.map((run) => [labelTask(run), run.role, run.initSeed, run.dataSeed, run.repeat])).toEqual([
      ["ref_s7", "seed", 7, 7, 0],
      ["ref_s8", "seed", 8, 8, 0],
      ["ref_s7_r1", "repeat", 7, 7, 1],
      ["ref_w1", "weights", 2 ** 31 + 1, 7, 0],
    ]);
  });

  it("of the user's get a probe, their own recipe, and the first arm as reference", () => {
    const mine = { name: "mine", optimizer: { import: "torch.optim.Adafactor" }, recipe: { lr: 0.01 } };
    const { arms, probes, runs } = list({ seeds: 1, arms: ["ref", mine] });
    expect(arms[1]).toEqual({ name: "mine", reference: "ref" });
    expect(probes.map(labelTask)).toEqual(["ref_gpt-124m", "mine_gpt-124m"]);
    expect(runs.map(({ recipe }) => recipe.lr)).toEqual([6e-4, 0.01]);
  });

  it("of any name get file stems that are neither path, option nor formula", () => {
    const name = fc.oneof(
      fc.string({ unit: "grapheme", minLength: 1 }),
      fc.constantFrom("../..", "-x", "=1", "__proto__"),
    );
    const isSafe = (text: string) =>
      list({ seeds: 1, arms: [{ name: text, optimizer: "ref" }] }).tasks.every((task) =>
        /^[a-z\d][\w-]{0,80}$/i.test(task.name),
      );
    fc.assert(fc.property(name, isSafe), { seed: 1 });
  });
});
