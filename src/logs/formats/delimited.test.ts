import { describe, expect, it } from "vitest";
import { readLog } from "../read";
import { file, kinds, lines, points, read } from "../testing/files";

describe("exports", () => {
  it("reads W&B's runs, without its bands and its own step", () => {
    const log = read(
      '"train/global_step","a - b - _step","a - b - eval/loss","a - b - eval/loss__MIN","no-loss - acc","c - eval/loss"',
      '"10","0","3.5","3.4","0.1",""',
      '"20","1","NaN","NaN","0.2","3.25"',
    );
    expect([log.format, points(log)]).toEqual([
      "wandb",
      { "a - b - eval/loss": "10:3.5 20:NaN", "c - eval/loss": "20:3.25" },
    ]);
    expect(log.runs.map(({ name }) => name)).toEqual(["a - b", "c"]);
  });

  it("keeps two W&B runs of one name apart", () => {
    expect(points(read("Step,a - loss,a - loss", "0,1.5,2.5"))).toEqual({
      "a - loss": "0:1.5",
      "a (2) - loss": "0:2.5",
    });
  });

  it("refuses an export over time", () => {
    expect(() => read("Relative Time (Process),a - loss", "0.5,3.5", "1.5,3.25")).toThrow(/no step column/);
  });

  it.each([
    ["run-train-tag-eval_loss.csv", "val"],
    ["train.csv", "train"],
    ["x.csv", "unknown"],
  ])("takes TensorBoard's split from the name %s", (name, kind) => {
    const log = readLog(file(lines("Wall time,Step,Value", "1700000000.5,3,0.5"), name));
    expect([log.format, points(log), kinds(log)]).toEqual(["tensorboard", { Value: "3:0.5" }, [kind]]);
  });

  it("reads Lightning's sparse rows: an empty cell is no point, and nan is one", () => {
    const log = read(
      "epoch,lr-AdamW,step,train_loss,val_loss",
      ",0.1,4,,",
      "0,,4,2.5,",
      "0,,4,,2.75",
      "1,,9,nan,",
    );
    expect([log.format, points(log), log.notes]).toEqual([
      "lightning",
      { train_loss: "4:2.5 9:NaN", val_loss: "4:2.75" },
      [],
    ]);
  });

  it("reads Keras's epochs", () => {
    const log = read("epoch,accuracy,loss,val_loss", "0,0.5,0.9,NA", "1,0.6,0.8,0.85");
    expect([log.axis, points(log)]).toEqual(["epoch", { loss: "0:0.9 1:0.8", val_loss: "1:0.85" }]);
  });
});

describe("layouts", () => {
  it.each([
    [
      "a run column",
      ["run,step,loss", "a,0,2", "a,1,1", "b,0,3"],
      { "a - loss": "0:2 1:1", "b - loss": "0:3" },
    ],
    [
      "arm and seed",
      ["arm,seed,step,loss", "x,0,5,2", "x,1,5,3", "y,0,5,4"],
      { "x seed=0 - loss": "5:2", "x seed=1 - loss": "5:3", "y seed=0 - loss": "5:4" },
    ],
    [
      "a sweep",
      ["wd,step,loss", "0.1,0,4", "0.1,1,3", "0.2,0,2", "0.2,1,1"],
      { "wd=0.1 - loss": "0:4 1:3", "wd=0.2 - loss": "0:2 1:1" },
    ],
    [
      "a split column",
      ["step,phase,loss", "0,train,2", "0,val,3", "1,train,1"],
      { "train loss": "0:2 1:1", "val loss": "0:3" },
    ],
    ["tags and values", ["step,tag,value", "0,loss,2", "0,acc,0.5", "1,loss,1"], { loss: "0:2 1:1" }],
    [
      "a table of runs",
      ["Name,_step,loss", "adam,90,3", "lion,99,4"],
      { "adam - loss": "90:3", "lion - loss": "99:4" },
    ],
    ["checkpoint names", ["name,step,loss", "ckpt-1,1,3", "ckpt-2,2,2"], { loss: "1:3 2:2" }],
    ["bare splits", ["iter,train,val", "0,2,3"], { train: "0:2", val: "0:3" }],
    ["steps by epoch", ["epoch,step,loss", "0,0,4", "0,1,3", "1,0,2", "1,1,1"], { loss: "0:4 1:3 2:2 3:1" }],
    ["both steps", ["step,global_step,loss", "0,0,2", "0,1,1"], { loss: "0:2 1:1" }],
    ["tensors", ["step,loss", "0,\"tensor(2.5, device='cuda:0')\""], { loss: "0:2.5" }],
    ["aligned columns", ["Step  Loss", "   1   2.5", "   2   1.5"], { Loss: "1:2.5 2:1.5" }],
    ["Markdown", ["| Step | Training Loss |", "|---|--:|", "| 1 | 2.5 |"], { "Training Loss": "1:2.5" }],
    [
      "Markdown in prose",
      ["Results", "| Step | Loss |", "|---|---|", "| 1 | 2.5 |", "- Torch 2.1"],
      { Loss: "1:2.5" },
    ],
    [
      "aligned columns in prose",
      ["epoch loss", "0 2.5", "Better model at epoch 0", "1 1.5"],
      { loss: "0:2.5 1:1.5" },
    ],
    ["comments", ["time,step,loss", "#0,1,9", "# resumed", "#N/A,2,1.5"], { loss: "2:1.5" }],
    ["a row of totals", ["run,step,loss", "a,1,2", "a,2,1", "Total,3,3"], { loss: "1:2 2:1" }],
    ["thousands", ["step;loss", "500;3,5", "1.000;3,278"], { loss: "500:3.5 1000:3.278" }],
    ["steps with decimals", ["step,loss", "1.000,3.5", "2.000,3.25"], { loss: "1:3.5 2:3.25" }],
  ])("reads %s", (_, rows, expected) => {
    expect(points(read(...rows))).toEqual(expected);
  });

  it("keeps the later value after a resume, and says so", () => {
    const log = read(
      "step,time,loss",
      "1,1,9",
      "2,2,8",
      "3,3,7",
      "step,time,loss",
      "2,4,6",
      "3,5,5",
      "4,6,4",
    );
    expect(points(log)).toEqual({ loss: "1:9 2:6 3:5 4:4" });
    expect(log.notes).toEqual([expect.stringContaining("2 of its points repeat a step")]);
  });

  it("says when the last points are from before the resume", () => {
    expect(read("step,loss", "1,9", "2,8", "3,7", "2,6").notes.join()).toContain("ends at step 2");
  });

  it("leaves out a row of means, and says so", () => {
    const log = read("step,loss", "1,3", "2,1", "Mean,2");
    expect([points(log), log.notes]).toEqual([{ loss: "1:3 2:1" }, [expect.stringContaining("line 4")]]);
  });

  it.each(["4,0.5", '4,0.5,"1.2', "4,0.5,1.2e-", "4,0.5,1.", "4,0.5,na"])(
    "takes no point from the cut line %s",
    (cut) => {
      const log = readLog(file(lines("step,lr,loss", "1,0.5,4.125", "2,0.5,3.125", "3,0.5,2.125") + cut));
      expect(points(log)).toEqual({ loss: "1:4.125 2:3.125 3:2.125" });
    },
  );
});

describe("refusals name the cause", () => {
  it.each([
    [["step,loss", "1,3,5"], /line 2 has 3 cells.*decimal commas/],
    [["step;loss", "1;3,5", "2;3.25"], /line 3 has "3.25".*one decimal mark/],
    [["step,loss", "", "1,3.5", "2,oops"], /line 4 has "oops" for "loss"/],
    [["step,reward", "1,3.5", "2,(4.5)"], /line 3 has "\(4.5\)" for "reward"/],
    [["loss,step", "3.5,1", "#DIV/0!,2"], /line 3 has "#DIV\/0!" for "loss"/],
    [["step,loss", "1,3.5", "two,3", "3,2"], /line 3 has "two" for "step"/],
    [["step,loss", "1,3.5", "loss,step", "3.2,2"], /line 3 starts another table/],
    [["step,loss", "1,3.5", '2,"3', "3,2"], /line 3 has a quotation mark/],
    [["loss,accuracy", "1.5,0.5", "1.25,0.6"], /no step column.*--x row/],
    [["step,loss"], /header but no rows/],
    [["0,3.5", "1,3.25"], /2 columns of numbers have no names/],
  ])("%j", (rows, message) => {
    expect(() => read(...rows)).toThrow(message);
  });
});
