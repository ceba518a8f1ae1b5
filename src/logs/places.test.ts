import { describe, expect, it } from "vitest";
import { finish, open } from "../design/testing/studies";
import { COMMAND, SCRIPT } from "../testing/command";
import { pickRuns } from "./compare/pick-runs";
import { pickSeries } from "./compare/pick-series";
import { readLog } from "./read";
import { file, folder, lines, points } from "./testing/files";

const metrics = (loss: number) => lines(JSON.stringify({ step: 5, val_loss: loss }));
const pick = (argument: string) =>
  pickRuns({ reference: [argument], candidate: [] }, { reference: {}, candidate: {} }).reference;

describe("a folder of runs", () => {
  const dir = folder({
    "adam_seed0/metrics.jsonl": metrics(1),
    "adam_seed1/metrics.jsonl": metrics(2),
    "adam_seed1/checkpoint-5/metrics.jsonl": metrics(9),
    "adam_8bit_seed0.jsonl": metrics(3),
    "notes/todo.txt": "step 1 loss 2.5",
  });

  it("has a run for each log, with the seed in its name", () => {
    const log = readLog(dir);
    expect(points(log)).toEqual({
      "adam_8bit_seed0 - val_loss": "5:3",
      "adam_seed0 - val_loss": "5:1",
      "adam_seed1 - val_loss": "5:2",
    });
    expect(log.runs.map(({ pairKey }) => pairKey)).toEqual(["0:0", "0:0", "1:1"]);
    expect(points(readLog(`${dir}/adam_seed1`))).toEqual({ val_loss: "5:2" });
  });

  it("gives an arm's seeds by its name, and not those of an arm that starts alike", () => {
    expect(pick(`${dir}#adam`).map(({ run }) => run.name)).toEqual(["adam_seed0", "adam_seed1"]);
    const table = file(lines("arm,seed,step,loss", "a,0,1,3", "a,1,1,3", "ab,0,1,3"));
    expect(pick(`${table}#a`).map(({ run }) => run.name)).toEqual(["a seed=0", "a seed=1"]);
  });
});

it("a study of a command has its finished runs, by arm and seed", async () => {
  const dir = folder({ "study.json": JSON.stringify(COMMAND), "train.sh": SCRIPT });
  await finish(dir);
  const runs = pick(`${open(dir).out}#other`).map(({ run }) => [
    run.arm,
    run.pairKey,
    [...(run.series[0]?.values ?? [])],
  ]);
  expect(runs).toEqual([
    ["other", "0:0", [2]],
    ["other", "1:1", [2.01]],
  ]);
  expect(() => readLog(open(dir).out, { metric: "bleu" })).toThrow('the command gave no "bleu"');
});

describe("reinforcement learning", () => {
  const choose = (last: string) => {
    const [picked] = pick(file(lines("total_timesteps,ep_rew_mean,train/loss", "100,1,5", `200,2,${last}`)));
    const { train, val } = pickSeries(picked as NonNullable<typeof picked>, undefined, []);
    return [val?.metric, train?.metric];
  };

  it("is judged by its reward, and by its loss only if that is not finite", () => {
    expect([choose("50"), choose("nan")]).toEqual([
      ["ep_rew_mean", undefined],
      ["ep_rew_mean", "train/loss"],
    ]);
  });

  it("has a monitor file, by episodes or by their lengths", () => {
    const monitor = file(lines('#{"t_start": 1.5, "env_id": "Maze"}', "r,l,t", "-2.5,30,0.5", "4,20,0.75"));
    expect(points(readLog(monitor))).toEqual({ reward: "1:-2.5 2:4" });
    expect(points(readLog(monitor, { x: "timesteps" }))).toEqual({ reward: "30:-2.5 50:4" });
  });

  it("prints a table for each rollout", () => {
    const table = (step: number, reward: number, ...more: string[]) => [
      "| rollout/           |      |",
      `|    ep_rew_mean     | ${reward} |`,
      "| time/              |      |",
      `|    total_timesteps | ${step} |`,
      ...more,
      "-----------------------------",
    ];
    const log = readLog(file(lines(...table(64, -1.5), ...table(128, 2.5, "|    loss            | 7.5 |"))));
    expect(points(log)).toEqual({ ep_rew_mean: "64:-1.5 128:2.5", loss: "128:7.5" });
  });
});
