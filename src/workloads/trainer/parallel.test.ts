import { expect, it } from "vitest";
import { savePlanned } from "../../design/planning";
import { parseSettings } from "../../design/settings/parse";
import type { SettingsInput } from "../../design/settings/schema";
import { listTasks } from "../../design/tasks";
import { finish, makeStudy, open, workOf, writeRecord } from "../../design/testing/studies";
import { findWork } from "../../design/work";
import { describeDryRun } from "../../launch/dry-run";
import { summarizeSavings } from "../../stats/savings";
import { findMismatches } from "../../stats/storage";
import { describeArm } from "../../stats/words/arms";
import { loadResults } from "../../store/load";

function list(input: SettingsInput) {
  return listTasks(parseSettings({ seeds: 1, ...input }, "study.json"), () => undefined).plan;
}

const idsOf = (input: SettingsInput): string[] => list(input).tasks.map(({ id }) => id);

it("leaves the ids of one GPU alone, and gives each other way its own", () => {
  expect(idsOf({ gpus: 1 })).toEqual(idsOf({}));
  expect(idsOf({ gpus: 2 })).toEqual(idsOf({ gpus: 2, parallel: "ddp" }));
  const ways: SettingsInput[] = [
    {},
    { parallel: "ddp" },
    { gpus: 2 },
    { gpus: 4 },
    { gpus: 4, parallel: "fsdp2" },
  ];
  expect(new Set(ways.flatMap(idsOf)).size).toBe(ways.length * 4);
});

it("lets a scale and an arm change the GPUs, and judges an arm against the reference on its own", () => {
  const { tasks, arms } = list({
    gpus: 2,
    parallel: "fsdp2",
    scales: [{ name: "large", gpus: 4 }],
    arms: [{ name: "one", optimizer: "ref", gpus: 1 }, "ref", "flash", { name: "muon", parallel: "ddp" }],
  });
  const ways = tasks.flatMap((task) =>
    task.kind === "run" ? `${task.arm} ${task.gpus} ${task.parallel}` : [],
  );
  expect(ways).toEqual(["one undefined undefined", "ref 4 fsdp2", "flash 4 fsdp2", "muon 4 ddp"]);
  expect(arms.find(({ name }) => name === "flash")?.reference).toBe("ref");
});

it.each<[SettingsInput, string]>([
  [{ gpus: 3 }, "3 GPUs cannot share a batch of 8"],
  [{ gpus: 0 }, "CUDA_VISIBLE_DEVICES"],
  [{ gpus: 2, arms: ["flash_gr"], recipe: { clip: 0 } }, "before DDP has averaged"],
  [{ command: ["python", "train.py"], parallel: "ddp" }, "parallel: is for the built-in trainer"],
  ...["muon", "soap", "adafactor", "bitsandbytes", "kahan"].map((arm): [SettingsInput, string] => [
    { gpus: 2, parallel: "fsdp2", arms: ["ref", arm] },
    "cannot step FSDP2's shards",
  ]),
])("refuses %j", (input, cause) => {
  expect(() => list(input)).toThrow(cause);
});

it("compares the memory of each GPU, from each arm's own probe", async () => {
  const dir = makeStudy({ arms: ["ref", { name: "sharded", optimizer: "ref", gpus: 2, parallel: "fsdp2" }] });
  const sharded = (await finish(dir)).find((task) => task.kind === "probe" && task.parallel);
  if (sharded) writeRecord(dir, sharded, { peak_bytes: 1e9, peak_bytes_by_gpu: [1e9, 9e8] });
  const results = await loadResults(dir);
  const [savings] = summarizeSavings(results);
  expect(savings?.peakBytes?.candidate).toBe(1e9);
  expect(savings?.memory).toContain("sharded trains on 2 GPUs under FSDP2, and ref on 1 GPU.");
  expect(describeArm(results.plan, "sharded")).toBe("fp32 AdamW, on 2 GPUs under FSDP2");
});

it("holds a shard's state against the shard's parameters", async () => {
  const dir = makeStudy({ gpus: 2, parallel: "fsdp2", seeds: 1, arms: [{ name: "ref", probe: false }] });
  const tasks = await finish(dir);
  const warningsWith = async (optimizerBytes: number) => {
    const storage = {
      weights: { float32: 240 },
      gradients: { float32: 240 },
      optimizer: { float32: optimizerBytes },
    };
    for (const task of tasks) writeRecord(dir, task, { n_params: 100, storage });
    return (await loadResults(dir)).runs
      .slice(0, 1)
      .flatMap(({ record }) => (record ? findMismatches(record) : []));
  };
  expect(await warningsWith(480)).toEqual([]);
  expect(await warningsWith(800)).toHaveLength(1);
});

it("counts all of a run's GPUs in a budget and in a dry run", async () => {
  const dir = makeStudy({ gpus: 2, seeds: 10, arms: [{ name: "ref", probe: false }] });
  const work = await workOf(dir);
  await savePlanned(open(dir), work);
  for (const task of work.missing.slice(0, 1))
    writeRecord(dir, task, { elapsed_s: 300, tokens_per_s: 384 / 3600 });
  // Two steps took 600 GPU-seconds, so each whole run takes an hour.
  expect((await findWork(open(dir), { maxGpuHours: 3.5 }, { fetch: false })).missing).toHaveLength(3);
  expect(await describeDryRun(open(dir), { backend: "slurm" })).toContain("(18 core-hours)");
});
