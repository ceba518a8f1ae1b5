import { readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import type { RunTask } from "../../core/plan";
import { FakeHub, TOKEN } from "../../corpus/testing/fake-hub";
import { put, sandbox } from "../../corpus/testing/files";
import { loadStudy } from "../../design/load";
import { savePlanned } from "../../design/planning";
import { parseSettings } from "../../design/settings/parse";
import type { SettingsInput } from "../../design/settings/schema";
import { finish, open, workOf } from "../../design/testing/studies";
import { findWork } from "../../design/work";

const FILES = { "config.json": "{}", "model.safetensors": "weights", "tokenizer.json": "{}" };
const STUDY = {
  model: { hf: "models/tiny" },
  corpus: { train: "train.csv", val: "val.csv", prompt: "q", answer: "a" },
  seeds: 2,
  arms: ["ref", "lora"],
} satisfies SettingsInput;

let dir: string;
const edit = (changes: SettingsInput) => put(dir, "study.json", JSON.stringify({ ...STUDY, ...changes }));
const runsOf = async () => (await workOf(dir)).tasks.filter((task): task is RunTask => task.kind === "run");
const idsOf = async () => (await workOf(dir)).tasks.map(({ id }) => id);

beforeEach(() => {
  dir = sandbox();
  for (const [name, content] of Object.entries(FILES)) put(dir, `models/tiny/${name}`, content);
  put(dir, "train.csv", "q,a\n1,2\n");
  put(dir, "val.csv", "q,a\n3,4\n5,6\n");
  edit({});
});

test("defaults suit fine-tuning, and an arm is scored on the study's rows", async () => {
  const short = { name: "short", lora: { rank: 4 }, recipe: { context: 300, activationCheckpointing: true } };
  edit({ recipe: { steps: 100 }, arms: ["ref", short, { name: "flash", lora: true }] });
  const [full, lora] = await runsOf();
  expect(full?.recipe).toMatchObject({ lr: 2e-5, warmup: 5, weightDecay: 0, compile: true });
  expect(lora).toMatchObject({
    model: { hf: "tiny", lora: { rank: 4, alpha: 8 } },
    optimizer: { kind: "reference" },
    recipe: { lr: 2e-4 },
    validation: { rows: 512, context: 1024 },
  });
  const { plan } = await workOf(dir);
  expect(plan.arms.map(({ reference }) => reference)).toEqual([null, "ref", "short"]);
  expect(plan.tasks[1]).toMatchObject({ kind: "probe", activationCheckpointing: true });
});

test("a study of 0.2.0, which never compiled, keeps its runs whatever its settings say", async () => {
  edit({ recipe: { compile: false } });
  await finish(dir);
  expect((await runsOf()).map(({ recipe }) => recipe.compile)).toEqual([false, false, false, false]);
  const recipe = { compile: true };
  edit({ recipe, arms: ["ref", { name: "lora", lora: true, recipe }] });
  expect((await workOf(dir)).missing).toHaveLength(4);
  const inputs = JSON.parse(readFileSync(join(dir, "inputs.json"), "utf8"));
  put(dir, "inputs.json", JSON.stringify({ ...inputs, format: 1, presets: {} }));
  const out = join(dir, "out");
  for (const args of [[dir, { out }], [out], [dir], [dir]] as Parameters<typeof open>[])
    expect((await loadStudy(open(...args))).runs).toHaveLength(4);
});

test("identity follows the content of the model and the rows, and not their names", async () => {
  const ids = await idsOf();
  renameSync(join(dir, "models/tiny"), join(dir, "moved"));
  put(dir, "moved/README.md", "A model card.");
  put(dir, "train.jsonl", '{"a": 2, "q": "1"}');
  const corpus = { ...STUDY.corpus, train: "train.jsonl" };
  edit({ model: { hf: "moved" }, corpus, recipe: { activationCheckpointing: false } });
  expect(await idsOf()).toEqual(ids);
  for (const [file, content] of [
    ["moved/tokenizer.json", "{ }"],
    ["train.jsonl", '{"a": 22, "q": "1"}'],
  ] as const) {
    const before = await idsOf();
    put(dir, file, content);
    expect((await idsOf()).filter((id) => before.includes(id))).toEqual([]);
  }
});

test("a finished study opens without its model and data, also from another folder", async () => {
  const out = join(dir, "elsewhere", "out");
  await finish(dir);
  await loadStudy(open(dir, { out }));
  put(dir, "val.csv", "q,a\n3,\n");
  await expect(loadStudy(open(dir))).rejects.toThrow(/val.csv, line 2: "a" is empty/);
  for (const name of ["models", "train.csv", "val.csv", "cache"])
    rmSync(join(dir, name), { recursive: true });
  for (const study of [open(dir), open(out)]) expect((await loadStudy(study)).runs).toHaveLength(4);
  edit({ seeds: 3 });
  await expect(findWork(open(dir), {}, { fetch: true })).rejects.toThrow(/models.tiny is no folder/);
});

test("a hub model is fetched with the user's token, and its study keeps its commit", async () => {
  const hub = new FakeHub();
  await hub.start();
  // The hub serves models on the routes of datasets, under other prefixes.
  hub.on(/^GET \/(?:api\/models\/(.+)|(lab\/.+))$/, ({ response }, api, file) =>
    response.writeHead(307, { location: api ? `/api/datasets/${api}` : `/datasets/${file}` }).end(),
  );
  const repo = hub.commit("lab/gated", { ...FILES, "own.py": "", "pytorch_model.bin": "", "README.md": "" });
  const { head } = Object.assign(repo, { private: true });
  const fetch = () => findWork(open(dir), {}, { fetch: true });
  edit({ model: { hf: "lab/gated" } });
  await expect(fetch()).rejects.toThrow(/set HF_TOKEN/);
  vi.stubEnv("HF_TOKEN", TOKEN);
  const work = await fetch();
  expect(work.plan.models).toEqual({ [head]: { names: Object.keys(FILES) } });
  expect(JSON.stringify(work.plan)).not.toContain(TOKEN);
  await savePlanned(open(dir), work);

  const moved = hub.commit("lab/gated", { "model.safetensors": "newer" }).head;
  const requests = hub.seen.length;
  expect((await fetch()).tasks).toEqual(work.tasks);
  expect(hub.seen).toHaveLength(requests);
  edit({ model: { hf: "lab/gated", revision: moved, trustRemoteCode: true } });
  expect((await fetch()).plan.models?.[moved]?.names).toContain("own.py");
});

test("kept weights are no part of identity, and generated answers are", async () => {
  const kept = async () =>
    (await runsOf()).flatMap((run) => (run.keepWeights ? `${run.arm} ${run.initSeed}` : []));
  const ids = await idsOf();
  expect(await kept()).toEqual(["ref 0", "lora 0"]);
  for (const [keepWeights, count] of [
    ["all", 4],
    ["none", 0],
  ] as const) {
    edit({ keepWeights });
    expect([(await kept()).length, await idsOf()]).toEqual([count, ids]);
  }
  edit({ metric: "exact_match" });
  expect((await runsOf())[0]?.options).toEqual({ answers: {} });
  const metrics = [{ name: "val_loss" }, { name: "close", better: "higher" } as const];
  edit({ metrics, answers: { pattern: "#(.*)", scorer: { file: "score.py", function: "close" } } });
  put(dir, "score.py", "1");
  const [first] = await runsOf();
  expect(first?.options).toMatchObject({ answers: { pattern: "#(.*)", scorer: { factory: "close" } } });
  put(dir, "score.py", "2");
  expect(new Set([...ids, first?.id, (await runsOf())[0]?.id]).size).toBe(ids.length + 2);
});

test("tuning needs validation rows beyond the verdict's", async () => {
  edit({ tune: { lr: "auto" } });
  await expect(workOf(dir)).rejects.toThrow(/takes 512 validation rows .* there are 2/);
  edit({ tune: { lr: "auto" }, recipe: { batch: 1, evalBatches: 1 } });
  const runs = await runsOf();
  expect(new Set(runs.map(({ validation }) => validation?.skip))).toEqual(new Set([1]));
  expect(runs.filter(({ arm }) => arm === "lora").map(({ recipe }) => recipe.lr)).toContain(2e-4);
});

test.each<[object, RegExp]>([
  [{ metric: "bleu" }, /is judged by val_loss or exact_match/],
  [{ metric: "exact_match", corpus: { train: "a", val: "b" } }, /plain text has no answers/],
  [
    { model: "gpt-tiny", corpus: "sotu", arms: ["ref"], keepWeights: "all" },
    /keepWeights: is for fine-tuning/,
  ],
  [{ corpus: undefined }, /corpus: a pretrained model needs rows of text/],
  [{ model: "gpt-tiny", arms: ["ref"] }, /corpus: rows of text are for fine-tuning/],
  [{ model: "gpt-tiny", corpus: "sotu" }, /LoRA is for fine-tuning/],
  [
    { model: "gpt-tiny", corpus: "sotu", arms: ["ref", { name: "b", lora: true }] },
    /arms\[1\].lora: is for fine-tuning/,
  ],
  [{ corpus: { train: "a", val: "b", prompt: "q" } }, /give "prompt" and "answer"/],
  [{ arms: ["ref", { name: "flash", model: "gpt-tiny" }] }, /arms\[1\]: its model is not pretrained/],
  [{ arms: ["ref", { name: "x", lora: { rnak: 4 } }] }, /Did you mean "rank"/],
])("settings that do not go together are refused: %j", (changes, message) => {
  expect(() => parseSettings({ ...STUDY, ...changes }, "study.json")).toThrow(message);
});
