import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { attempt } from "../messages";
import { readLog } from "../read";
import { file, lines, points, read } from "../testing/files";

const readBy = (x: string, ...rows: string[]) => readLog(file(lines(...rows)), { x });

describe("the step", () => {
  it.each([
    [
      "environment steps before updates",
      ["n_updates,env_steps,reward", "1,500,2", "2,990,3"],
      "timesteps",
      "500:2 990:3",
    ],
    ["tokens before steps", ["step,tokens_seen,loss", "1,4096,3", "2,8192,2"], "tokens", "4096:3 8192:2"],
    ["no tokens that differ by seed", ["step,num_tokens,loss", "1,4093,3", "2,8190,2"], "step", "1:3 2:2"],
    ["no size of a batch", ["step,tokens,loss", "1,4096,3", "2,4096,2"], "step", "1:3 2:2"],
    ["no sampled timestep", ["step,timestep,loss", "1,700,3", "2,30,2", "3,90,1"], "step", "1:3 2:2 3:1"],
    ["no duration", ["time/step,epoch (s),Epoch,loss", "0.25,7,0,3", "0.5,9,1,2"], "epoch", "0:3 1:2"],
    ["no length of a run", ["total_steps,epoch,loss", "90,1,3", "90,2,2"], "epoch", "1:3 2:2"],
    ["no pandas index", [",step,loss", "0,50,3", "1,100,2"], "step", "50:3 100:2"],
    ["a numbered epoch", ["epoch_idx,loss", "5,3", "6,2"], "epoch", "5:3 6:2"],
    ["an exponent", ["step 900000 loss 3.5", "step 1e+06 loss 2.5"], "step", "900000:3.5 1000000:2.5"],
  ])("is %s", (_, rows, x, expected) => {
    const log = read(...rows);
    expect([log.runs[0]?.x, ...Object.values(points(log))]).toEqual([x, expected]);
  });

  it.each([
    ["step", ["step,tokens,loss", "1,4096,3", "2,8192,2"], { loss: "1:3 2:2" }],
    ["samples", ["step,samples,loss,val_loss", "1,64,3,", "1,,,4"], { loss: "64:3", val_loss: "64:4" }],
    ["row", ["loss,acc", "3,0.5", "2,0.75"], { loss: "1:3 2:2" }],
    ["row", ["loss=3.5 lr=0.5", "loss=2.5 lr=0.5"], { loss: "1:3.5 2:2.5" }],
    ["seen", ["seen=64 loss=3.5", "seen=128 loss=2.5"], { loss: "64:3.5 128:2.5" }],
    ["tokens", ["step 1 tokens 64 loss 3.5", "val loss 4.5"], { loss: "64:3.5", "val loss": "64:4.5" }],
    ["epoch", ["{'loss': 3.5, 'epoch': 0.5}", "{'loss': 2.5, 'epoch': 1.0}"], { loss: "0.5:3.5 1:2.5" }],
  ])("is %s when that is given for %j", (x, rows, expected) => {
    expect(points(readBy(x, ...rows))).toEqual(expected);
  });

  it("is asked for when two columns could be it, or the one given is not there", () => {
    const rows = ["actor/step,critic/step,loss", "1,2,3", "2,4,2"];
    expect(() => read(...rows)).toThrow(/--x:\n {2}"actor\/step"\n {2}"critic\/step"$/);
    expect(() => readBy("tick", ...rows)).toThrow(/no column like "tick"[\s\S]*"critic\/step"[\s\S]*"row"$/);
    expect(points(readBy("critic/step", ...rows))).toEqual({ loss: "2:3 4:2" });
  });

  it("can be any column that a refusal lists, whatever the columns are called", () => {
    const names = fc.shuffledSubarray(["", "t", "Time", "samples", "a/step", "b/step", "id", "flops"], {
      minLength: 1,
    });
    const property = fc.property(names, (header) => {
      const row = (at: number) => [9 - at, ...header.map((_, k) => (k + 1) * at)].join();
      const path = file(lines(["loss", ...header].join(), row(1), row(2)));
      const refusals: string[] = [];
      attempt(refusals, () => readLog(path));
      expect(refusals.every((why) => why.includes("--x"))).toBe(true);
      for (const [k, x] of header.entries())
        expect(points(readLog(path, { x }))).toEqual({ loss: `${k + 1}:8 ${2 * k + 2}:7` });
    });
    fc.assert(property, { seed: 29, numRuns: 30 });
  });
});

describe("a row for each run", () => {
  it.each([
    ["lengths", ["commit,steps,val_bpb", "a1f0,400,1.5", "b2e1,500,1.25"], ["a1f0", "b2e1"]],
    ["an index", [",model,val_loss", "0,small,1.5", "1,large,1.25"], ["small", "large"]],
    [
      "any column of words",
      ["| norm | val_loss |", "| --- | --- |", "| pre | 1.5 |", "| post | 1.25 |"],
      ["pre", "post"],
    ],
    [
      "prose",
      ["id\tval_bpb\tnotes", "r1\t1.5\tat step 9, loss 0.5", "r2\t1.25\tat step 10, loss 0.4"],
      ["r1", "r2"],
    ],
    ["spreads", ["method,ECE", "a,1.5 ± 0.25", "b,1.25 +/- 0.5"], ["a", "b"]],
  ])("is read as that beside %s", (_, rows, names) => {
    const log = read(...rows);
    expect([log.axis, log.runs.map(({ name }) => name), Object.values(points(log))]).toEqual([
      "final",
      names,
      ["1:1.5 2:1.25"],
    ]);
  });

  it("keeps a true step, so that runs of different lengths are seen", () => {
    expect(points(read("trick,step,loss", "rope,90,3", "alibi,50,4"))).toEqual({
      "rope - loss": "90:3",
      "alibi - loss": "50:4",
    });
  });

  it("is not assumed from times of day, or from rows that share a seed", () => {
    expect(() => read("when,loss", "May 1 10:00,3", "May 1 10:05,2")).toThrow(/no step column/);
    expect(() => read("seed,loss", "0,3", "0,2", "1,3")).toThrow(/no step column/);
  });

  it("takes no number from part of a cell", () => {
    expect(() => read("method,val_loss", "a,about 1.5", "b,1.25 (2 runs)")).toThrow(
      /only text such as "about 1.5"/,
    );
    expect(() => read("method,val_loss", "a,1.5", "b,1.25 (2 runs)")).toThrow(/line 3 has "1.25 \(2 runs\)"/);
  });
});

describe("the metrics", () => {
  it("are all the columns when none is known", () => {
    expect(points(read("step,time,gap", "1,9,0.5"))).toEqual({ gap: "1:0.5" });
  });

  it("are named in a refusal of bare columns, and a rising one is not called a loss", () => {
    expect(() => read("1,10,0.5", "2,20,0.75")).toThrow(/3 columns of numbers have no names/);
    const rising = [1, 2, 3, 4, 5, 6].map((step) => `${step} ${step / 4 - 1}`);
    expect(points(read(...rising))).toEqual({ "column 2": "1:-0.75 2:-0.5 3:-0.25 4:0 5:0.25 6:0.5" });
  });

  it("may not be more than the limit", () => {
    const names = Array.from({ length: 50_000 }, (_, at) => `r${at} - loss`);
    expect(() => read(`step,${names}`, `1,${names.map(() => 2)}`)).toThrow(/limit of 50,000 columns/);
  });
});
