import { describe, expect, it } from "vitest";
import { compareLogs } from "../compare/compare";
import { attempt } from "../messages";
import { readLog } from "../read";
import { file, kinds, lines, points, read } from "../testing/files";

describe("llm.c", () => {
  it("reads main.log, without HellaSwag accuracy", () => {
    const log = read(
      "s:0 tel:10.9",
      "s:0 trl:11.0 lr:0.0001 norm:9.5",
      "s:1 trl:-nan",
      "s:2 eval:0.25",
      "s:2 tel:9.5",
    );
    expect([log.format, points(log)]).toEqual(["llm.c", { tel: "0:10.9 2:9.5", trl: "0:11 1:NaN" }]);
    expect(kinds(log)).toEqual(["val", "train"]);
    expect([...(log.runs[0]?.lr?.values ?? [])]).toEqual([0.0001]);
  });

  const step = (at: number, loss: number) =>
    `step ${at}/9 | loss ${loss} (+nanz)| norm 2.1 (-0.50z)| lr 1.00e-04 | 90.1 ms`;

  it("gives printed validation losses the step that main.log would", () => {
    const log = read(
      "| val_loss_every | 2 |",
      "val loss 11.1",
      step(1, 11),
      step(2, 10),
      "val loss 9.9",
      step(3, 9),
      "val loss 8.8",
    );
    expect([log.format, points(log)]).toEqual([
      "llm.c",
      { "val loss": "0:11.1 2:9.9 3:8.8", loss: "1:11 2:10 3:9" },
    ]);
  });

  it("places the validation loss that opens a resumed run", () => {
    const log = read(step(1, 9), step(2, 8), step(3, 7), "val loss 8.5", step(2, 8.1), step(3, 7.1));
    expect(points(log)).toEqual({ loss: "1:9 2:8.1 3:7.1", "val loss": "1:8.5" });
  });
});

describe("nanoGPT", () => {
  it("keeps evaluations apart from batch losses", () => {
    const log = read(
      "eval_interval = 10 # the loss is noisy",
      "step 0: train loss 4.2, val loss 4.3",
      "iter 0: loss 4.25, time 900.00ms, mfu -100.00%",
      "iter 5: loss nan, time 30.00ms, mfu 9.00%",
    );
    expect(log.format).toBe("nanogpt");
    expect(points(log)).toEqual({
      "step: train loss": "0:4.2",
      "step: val loss": "0:4.3",
      "iter: loss": "0:4.25 5:NaN",
    });
  });

  it("reads build-nanogpt's file and its output alike", () => {
    const saved = read(
      "0 val 10.9",
      "0 hella 0.25",
      "0 train 10.8",
      "1 train 9.7",
      "2 val 9.1",
      "2 train 9.2",
    );
    const step = (at: number, loss: number) =>
      `step     ${at} | loss: ${loss} | lr 1.0e-05 | norm: 3.0 | dt: 400.00ms`;
    const printed = read(
      "validation loss: 10.9",
      step(0, 10.8),
      step(1, 9.7),
      "validation loss: 9.1",
      step(2, 9.2),
    );
    expect([saved.format, printed.format]).toEqual(["build-nanogpt", "build-nanogpt"]);
    expect(points(saved)).toEqual({ val: "0:10.9 2:9.1", train: "0:10.8 1:9.7 2:9.2" });
    expect(Object.values(points(printed))).toEqual(Object.values(points(saved)));
    expect(kinds(printed)).toEqual(kinds(saved));
  });
});

describe("modded-nanogpt", () => {
  const rule = "=".repeat(100);
  const source = [
    "import os",
    '"""Last record:',
    "step:900/900 val_loss:1.11",
    '"""',
    "step, loss = 0, 5",
    'print0(f"step:{step} val_loss:{x}")',
  ];
  const body = [
    "step:0/20 val_loss:10.83 train_time:0ms step_avg:nanms",
    "step:1/20 train_loss:10.8 train_time:50ms step_avg:nanms",
    "step:2/20 train_time:90ms step_avg:45.00ms",
    "step:20/20 val_loss:3.28 val_bpb:1.1 train_time:0.950s",
    "peak memory allocated: 100 MiB",
  ];

  it.each([[[]], [[...source, rule]], [[rule, ...source, rule, "Running PyTorch", rule]]])(
    "skips the script's own source",
    (head) => {
      const log = read(...head, ...body);
      expect([log.format, points(log)]).toEqual([
        "modded-nanogpt",
        { val_loss: "0:10.83 20:3.28", train_loss: "1:10.8" },
      ]);
    },
  );

  it("does not take what is left of a cut number", () => {
    const whole = [0, 1, 2].map((step) => `step:${step}/3 val_loss:${5 - step}.1234 train_time:9ms`);
    const log = readLog(file(`${lines(...whole)}step:3/3 val_loss:2.9`));
    expect(points(log).val_loss).toBe("0:5.1234 1:4.1234 2:3.1234");
    expect(log.notes.join()).toContain("looks cut");
  });

  it("refuses the last lines of several runs, which are no curve", () => {
    expect(() => read("step:9/9 val_loss:3.27", "step:9/9 val_loss:3.28")).toThrow(
      /all its losses are at step 9/,
    );
  });
});

describe("the Trainer's output", () => {
  it("counts entries, as no step is printed, and leaves out the run's mean", () => {
    const log = read(
      "average loss at global_step 1: loss 9",
      " 50%|█████| 10/20 [00:01<00:01,  9.9it/s]{'loss': 2.5, 'learning_rate': 1e-05, 'epoch': 0.0}",
      "{'loss': '2.25', 'grad_norm': '1.5', 'epoch': '0.0'}",
      "{'eval_loss': 2.4, 'eval_runtime': 1.0, 'epoch': 0.0}",
      "{'train_runtime': 9.0, 'train_loss': 2.375, 'epoch': 0.01}",
    );
    expect([log.format, log.axis]).toEqual(["hf-trainer-output", "entry"]);
    expect(points(log)).toEqual({ loss: "1:2.5 2:2.25", eval_loss: "2:2.4" });
  });

  it("goes back where the epoch does", () => {
    const log = read(
      ...[
        [5, 0.1],
        [4, 0.2],
        [3, 0.3],
        [4.5, 0.2],
        [3.5, 0.3],
      ].map(([loss, epoch]) => `{'loss': ${loss}, 'epoch': ${epoch}}`),
    );
    expect(points(log)).toEqual({ loss: "1:5 2:4.5 3:3.5" });
  });
});

describe("other scripts", () => {
  it.each([
    [["2026-01-01 10:00:00 INFO step=1,000 train/loss=3.5 loss_scale=1024"], { "train/loss": "1000:3.5" }],
    [["\u001b[32mstep: 7\u001b[0m  \u001b[1;31mloss:  2.5\u001b[0m"], { loss: "7:2.5" }],
    [[" iteration   10/  99 | lm loss: 1.5E+00 | loss scale: 1.0 |"], { "lm loss": "10:1.5" }],
    [["[train] step 5 loss 2.5", "[eval] step 5 loss 2.75"], { loss: "5:2.5", "val loss": "5:2.75" }],
    [
      ["[ref] step 0 loss 4.5 (0 tok/s)", "[ref] held-out loss after 40 steps 2.5"],
      { loss: "0:4.5", val_loss: "40:2.5" },
    ],
    [['{"max_steps": 5}', "step 1 loss 2.5"], { loss: "1:2.5" }],
    [['[2026-01-01] {"step": 1, "loss": 2.5}'], { loss: "1:2.5" }],
    [["Epoch 1 loss: 0.5", "Epoch 2 loss: 0.25"], { loss: "1:0.5 2:0.25" }],
    [
      ["Epoch [1/2], Step [50/50], Loss: 0.5", "Epoch [2/2], Step [25/50], Loss: 0.25"],
      { Loss: "50:0.5 75:0.25" },
    ],
  ])("%j", (rows, expected) => {
    expect(points(read(...rows))).toEqual(expected);
  });
});

describe("known trainers", () => {
  it("takes Megatron's closing evaluations on two splits apart, and no perplexity as a loss", () => {
    const closing = (set: string, loss: number) =>
      ` validation loss at iteration 20 on ${set} set | lm loss value: ${loss} | lm loss PPL: 60.1 |`;
    const log = read(
      "  seed ....... 7",
      " iteration 20/ 20 | lm loss: 4.1E+00 | loss scale: 1.0 |",
      closing("validation", 4.2),
      closing("test", 4.3),
    );
    expect(points(log)).toEqual({
      "lm loss": "20:4.1",
      "validation lm loss": "20:4.2",
      "test lm loss": "20:4.3",
    });
    expect([log.runs[0]?.pairKey, log.others]).toEqual([
      "7:7",
      ["loss scale", "validation lm loss PPL", "test lm loss PPL"],
    ]);
  });

  it("reads fairseq's simple log, in bits", () => {
    const log = read(
      "INFO | train_inner | epoch 001:    100 / 150 loss=9.5, ppl=724, num_updates=100, lr=0.001",
      "INFO | valid | epoch 001 | valid on 'valid' subset | loss 8.5 | num_updates 150 | best_loss 8.5",
      "INFO | train | epoch 001 | loss 9.25 | num_updates 150",
    );
    expect([log.lossUnit, points(log)]).toEqual([
      "bits",
      { loss: "100:9.5", valid_loss: "150:8.5", train_loss: "150:9.25" },
    ]);
  });

  it("takes each of litgpt's evaluations once, at its optimizer step", () => {
    const line = (iter: number, val: number) =>
      `Epoch 1 | iter ${iter} step ${iter >> 1} | loss train: 2.${9 - iter}, val: ${val} | iter time: 9.00 ms${iter % 2 ? "" : " (step)"}`;
    const log = read(
      line(1, 3.1),
      line(2, 3.1),
      line(4, 3.1),
      "iter 4: val loss 2.6543, val time: 9.00 ms",
      line(6, 2.654),
      "Final evaluation | val loss: 2.500 | val ppl: 12.2",
    );
    expect(points(log)).toEqual({ "loss train": "1:2.7 2:2.5 3:2.3", "loss val": "0:3.1 2:2.6543 3:2.5" });
  });

  it("reads fairseq's log of 2017 by epochs, and that of 2018 without a step on validation", () => {
    const early = read(
      "| epoch 002  10 / 40 loss=6.10 (6.50), wps=900, wpb=800, lr=0.25",
      "| epoch 002  30 / 40 loss=5.90 (6.20), wps=900, wpb=800, lr=0.25",
      "| epoch 002 | train loss 6.15 | train ppl 71.01 | s/checkpoint 70 | lr 0.250000",
      "| epoch 002 | valid on 'valid' subset  5 / 9 loss=4.10",
      "| epoch 002 | valid on 'valid' subset | valid loss 6.30 | valid ppl 78.79",
    );
    expect([early.lossUnit, points(early)]).toEqual([
      "bits",
      { loss: "1.25:6.1 1.75:5.9", "train loss": "2:6.15", "valid loss": "2:6.3" },
    ]);
    const later = read(
      "| epoch 002 | loss 6.15 | num_updates 80",
      "| epoch 002 | valid on 'valid' subset | valid_loss 6.3",
    );
    expect(points(later)).toEqual({ train_loss: "80:6.15", valid_loss: "80:6.3" });
  });

  it.each(["step 3", "iter 3", "step 2"])(
    "counts lit-gpt's optimizer steps, with an evaluation at %s",
    (at) => {
      const batches = [0, 1, 2, 3].map(
        (iter) => `iter ${iter} step ${(iter + 1) >> 1}: loss 2.${9 - iter}, iter time: 9.00ms`,
      );
      expect(points(read(...batches, `${at}: val loss 2.65, val time: 9.00ms`))).toEqual({
        loss: "1:2.8 2:2.6",
        "val loss": "2:2.65",
      });
    },
  );

  it.each([
    ["train loss: 2.5, val loss: 3.1", "train loss", "0:3.1"],
    ["loss train: 2.5, val 0: 3.1", "loss train", undefined],
  ])("reads a fork of litgpt that prints %s", (values, train, val) => {
    const log = read(
      ...[1, 2].map((step) => `Epoch 1 | iter ${4 * step} step ${step} | ${values} | iter time: 9.00 ms`),
    );
    expect(points(log)).toEqual({ [train]: "1:2.5 2:2.5", "loss val": val });
  });

  it("takes a Keras epoch's closing line, and not its progress or a later evaluate()", () => {
    const log = read(
      "Epoch 1/1",
      " 3/31 ━━━━ 0s 9ms/step - loss: 0.9",
      "31/31 ━━━━ 0s 9ms/step - loss: 0.6",
      "31/31 ━━━━ 1s 9ms/step - loss: 0.5 - val_loss: 0.55",
      "9/9 ━━━━ 0s 3ms/step - loss: 0.7",
    );
    expect([log.format, points(log)]).toEqual(["keras", { loss: "1:0.5", val_loss: "1:0.55" }]);
    expect(log.notes.join()).toContain("line 5");
  });

  it("puts mmengine's validation at the end of its epoch", () => {
    const text = lines(
      "Epoch(train)  [2][100/109]  lr: 1.0e-02  loss: 1.5",
      "Epoch(val) [2][3/7]    eta: 0:00:01  acc: 60.0",
      "Epoch(val) [2][7/7]    acc: 71.5",
    );
    expect(points(readLog(file(text), { metric: "val_acc" }))).toEqual({
      loss: "209:1.5",
      "val acc": "218:71.5",
    });
  });

  it("takes a value from a progress bar where it is first drawn", () => {
    const bar = (epoch: number, batch: number, postfix: string) =>
      `Epoch ${epoch}:  50%|██| ${batch}/4 [00:01<00:01, 9.0it/s, ${postfix}]`;
    const log = read(
      bar(0, 2, "loss=3"),
      bar(0, 4, "loss=3"),
      bar(0, 4, "loss=2.5, val_loss=2.7"),
      bar(1, 2, "loss=2, val_loss=2.7"),
      bar(1, 4, "loss=1.5, val_loss=1.9"),
    );
    expect(points(log)).toEqual({ loss: "0.5:3 1:2.5 1.5:2 2:1.5", val_loss: "1:2.7 2:1.9" });
  });
});

describe("whole logs", () => {
  const bar = (count: string, loss: number) => `50%|██| ${count} [00:01<00:01, 9.0it/s, loss=${loss}]`;

  it.each([
    [
      "DeiT's means, with the starred line as validation",
      [
        "Epoch: [4]  [5/10]  loss: 2.5 (2.6)",
        "Averaged stats: lr: 0.1  loss: 2.2 (2.4)",
        "* Acc@1 7.5 loss 1.9",
      ],
      { loss: "4.5:2.5", "loss (epoch mean)": "5:2.4", "val loss": "5:1.9" },
    ],
    [
      "timm's last validation batch",
      [
        "Train: 0 [ 1/2 ( 50%)]  Loss: 6.5 (6.6)",
        "Test: [  0/3]  Time: 0.5 (0.5)  Loss: 1.5 ( 1.5)",
        "Test: [  3/3]  Time: 0.5 (0.5)  Loss: 2.5 ( 2.25)",
        "Test (EMA): [  3/3]  Time: 0.5 (0.5)  Loss: 3.5 ( 3.25)",
      ],
      { Loss: "0.5:6.5", "val Loss": "1:2.25", "val Loss EMA": "1:3.25" },
    ],
    [
      "a closing score",
      ["step 00009 (90.0%) | loss: 3.5 | dt: 9ms", "---", "val_bpb: 1.25"],
      { loss: "9:3.5", val_bpb: "9:1.25" },
    ],
    [
      "losses before many lines of another shape",
      ["1/9 loss: 3.5", "2/9 loss: 2.5", ...[1, 2, 3, 4].map((at) => `chunk [${at}/4] bpb=1.${at}`)],
      { loss: "1:3.5 2:2.5" },
    ],
    [
      "batches after their count",
      ["| epoch 1 | 2/ 4 batches | loss 3.5", "| epoch 1 | 4/ 4 batches | loss 2.5"],
      { loss: "0.5:3.5 1:2.5" },
    ],
    ["a value in brackets", ["global_step=32, episodic_return=[-13.]"], { episodic_return: "32:-13" }],
    [
      "Composer's blocks",
      [
        "[epoch=2][batch=3/5]:",
        " Train loss/train/total: 4.5",
        "[Eval batch=9/9] Eval on x data:",
        " Eval ce: 4.75",
      ],
      { "Train loss/train/total": "8:4.5", "Eval ce": "8:4.75" },
    ],
    [
      "the validation lines of Megatron's forks",
      [
        "iteration 5/ 9 | lm loss: 4.1 |",
        "valid loss at iteration 5 | lm loss value: 4.2 |",
        "validation loss at iteration 5 [de] | lm loss value: 4.3 |",
      ],
      { "lm loss": "5:4.1", "valid lm loss": "5:4.2", "validation [de] lm loss": "5:4.3" },
    ],
    [
      "the Trainer's closing evaluation",
      [
        "{'loss': 2.5, 'epoch': 1.0}",
        ...["***** train metrics *****", "  epoch = 1.0", "  train_loss = 2.9"],
        ...["***** eval metrics *****", "  epoch = 1.0", "  eval_loss = 2.6"],
      ],
      { loss: "1:2.5", eval_loss: "1:2.6" },
    ],
    [
      "no step into litgpt's reprint in mid-run",
      ["Epoch 3 | iter 900 step 450 | loss train: 2.1, val: 2.2 | iter time: 9.00 ms (step)"],
      { "loss train": "450:2.1" },
    ],
    [
      "no training loss from an unnamed validation bar",
      ["Epoch 1/2", bar("2/4", 3), bar("3/3", 9), "Epoch 2/2", bar("2/4", 2), bar("3/3", 8)],
      { loss: "0.5:3 1.5:2" },
    ],
    [
      "no heading into an epoch's summary",
      [bar("2/4", 3), "Epoch 1: val loss 2.9", bar("2/4", 2), "Epoch 2: val loss 1.9"],
      { "val loss": "1:2.9 2:1.9" },
    ],
    [
      "Lightning's table of test results",
      [`Epoch 0: ${bar("2/4", 3)}`, `Epoch 1: ${bar("4/4", 2)}`, "│  test_loss  │  2.5  │"],
      { loss: "0.5:3 2:2", test_loss: "2:2.5" },
    ],
  ])("reads %s", (_, rows, expected) => {
    expect(points(read(...rows))).toEqual(expected);
  });

  it("takes every subset that fairseq validates on as validation", () => {
    const on = (subset: string) => `epoch 001 | valid on '${subset}' subset | loss 8.5 | num_updates 150`;
    expect(kinds(read(on("valid1"), on("news")))).toEqual(["val", "val"]);
  });

  it("takes litgpt's seed, and not that of its data", () => {
    const log = read(
      "  seed=42,",
      "Seed set to 7",
      "Epoch 1 | iter 1 step 1 | loss train: 2.1, val: n/a (step)",
    );
    expect(log.runs[0]?.pairKey).toBe("7:7");
  });

  it("finds a metric by its name without the split", () => {
    const text = lines("Iter(train) [5/9]  loss: 1.5", "Iter(val) [7/7]  box_mAP: 0.3  box_mAP_50: 0.5");
    expect(Object.keys(points(readLog(file(text), { metric: "box_mAP" })))).toEqual(["loss", "val box_mAP"]);
  });

  it("does not take equal lines from ranks for a resume", () => {
    const log = read("step 1 loss 2.5", "step 1 loss 2.5", "step 2 loss 2.25", "step 2 loss 2.25");
    expect(log.notes.join()).toContain("several ranks");
  });

  const stages = [
    "step 00000/00009 (0.00%) | loss: 9.5",
    "step 00008/00009 (88.89%) | loss: 3.5",
    "Step 00009 | Validation bpb: 0.9",
    "Step 00000 | Validation loss: 1.5",
    "Step 00000/00004 | Training loss: 1.4| lrm: 1.0",
    "Step 00003/00004 | Training loss: 1.2| lrm: 0.2",
  ];

  it("keeps nanochat's fine-tuning apart from its pretraining", () => {
    expect(points(read(...stages))).toEqual({
      "1 - loss": "0:9.5 8:3.5",
      "1 - Validation bpb": "9:0.9",
      "2 - Validation loss": "0:1.5",
      "2 - loss": "0:1.4 3:1.2",
    });
  });

  it.each([
    ["stages", stages],
    ["epochs", [bar("1/2", 4), bar("2/2", 3), bar("1/2", 2), bar("2/2", 1)]],
  ])("does not compare %s as seeds", (word, rows) => {
    const [ref, candidate] = [[file(lines(...rows))], [file(lines(...rows))]];
    expect(() => compareLogs({ ref, candidate })).toThrow(`If they are ${word} of one run`);
  });
});

describe("every metric is accounted for", () => {
  it.each([
    ["a dump of data", ["step 1 loss 2.5", "1".repeat(100_000)], /over 20,000 characters/],
    ["another metric", ["step 1 loss 2.5 grad_norm 1.5"], /Also logged.*"grad_norm"/],
    [
      "a recalled value",
      ["Epoch 1 loss 0.5 val_loss 0.6", "Saved the best model, val loss 0.6"],
      /Left out 1 value of "val loss"/,
    ],
    [
      "an evaluation's progress",
      ["Epoch: [0][1/9] Loss 7.5", "Test: [1/4] Loss 4.5", "Test: [2/4] Loss 5.5"],
      /Left out 2 values of "test Loss"/,
    ],
  ])("names %s", (_, rows, note) => {
    const log = read(...rows);
    expect([log.notes.join(), log.series.filter(({ metric }) => /^(val|test) /.test(metric))]).toEqual([
      expect.stringMatching(note),
      [],
    ]);
  });

  it("gives a metric the split that stands before it", () => {
    const text = lines("Epoch 1 | Train loss: 0.5 acc: 80% | Val loss: 0.6 acc: 3/4");
    expect(points(readLog(file(text), { metric: "*" }))).toEqual({
      "Train loss": "1:0.5",
      "train acc": "1:80",
      "Val loss": "1:0.6",
      "val acc": "1:0.75",
    });
  });

  it("does not take one run's results, or an epoch's batches, for several runs", () => {
    expect(read("val_acc: 0.9", "val_loss: 0.3").runs).toHaveLength(1);
    expect(points(read("[1,  200] loss: 2.5", "[1,  400] loss: 2.25", "[2,  200] loss: 1.5"))).toEqual({
      loss: "200:2.5 400:2.25 600:1.5",
    });
  });
});

describe("a pattern", () => {
  const odd = file(lines("booting 1.0", "10:00:01 it#10 -> L=3.5 (a)", "10:00:02 it#20 -> L=3.25 (b)"));

  it("is offered by the refusal, and reads the file", () => {
    const refusal = /L=3.5 \(a\)"\ncan be read with\n {2}--pattern '(.*)'$/;
    expect(() => readLog(odd)).toThrow(refusal);
    const notes: string[] = [];
    attempt(notes, () => readLog(odd));
    expect(points(readLog(odd, { pattern: refusal.exec(notes.join())?.[1] }))).toEqual({
      L: "10:3.5 20:3.25",
    });
  });

  it.each([
    [String.raw`#(?P<step>\d+) -> L=(?P<score>\S+)`, { score: "10:3.5 20:3.25" }],
    [
      String.raw`#(?<epoch>\d+) -> (?<name>\w)=(?<value>\S+) \((?<run>\w)`,
      { "a - L": "10:3.5", "b - L": "20:3.25" },
    ],
    [String.raw`L=(?<val_loss>\S+)`, { val_loss: "1:3.5 2:3.25" }],
  ])("reads %s", (pattern, expected) => {
    expect(points(readLog(odd, { pattern }))).toEqual(expected);
  });

  it("is offered with its sign and its own name, and not at all where that is unclear", () => {
    const offered = (...rows: string[]) => {
      const notes: string[] = [];
      attempt(notes, () => read(...rows));
      return /--pattern '(.*)'$/.exec(notes.join())?.[1];
    };
    const rows = ["it#1 R=-3.5 (a)", "it#2 R=2.5 (b)"];
    expect(points(readLog(file(lines(...rows)), { pattern: offered(...rows) }))).toEqual({
      R: "1:-3.5 2:2.5",
    });
    expect(offered("<7> (3.5) [2.5]", "<8> (3.25) [2.25]")).toBeUndefined();
  });

  it.each([
    ["(", /cannot be read/],
    [String.raw`(?<step>\d+)`, /names no metric/],
    ["zz(?<loss>.*)", /finds no number/],
  ])("refuses %s", (pattern, message) => {
    expect(() => readLog(odd, { pattern })).toThrow(message);
  });
});
