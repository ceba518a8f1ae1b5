/** The quick part of the benchmark, and the cases that it lacks. One Python records them all. */

import { afterAll, describe, expect, test } from "vitest";
import { diffMarkdown, diffPage } from "../report/diff-page";
import { scratchFolder } from "../testing/scratch";
import { type Diff, decide, diffRecordings, measureRounding } from "./decision";
import { plotDiff } from "./plot";
import type { Recording } from "./recording";
import { openBench } from "./testing/bench";
import { CASES } from "./testing/cases";

const bench = openBench(process.env.YARDSTICK_PYTHON ?? "python3", scratchFolder(), "small");
afterAll(() => bench.close());

const diffOf = (kind: string, change: string, precision: "fp32" | "bf16" = "fp32") =>
  bench.diff({ kind, precision, change });

describe("the benchmark", { timeout: 120_000 }, () => {
  const quick = CASES.filter(({ change }, place) => place % 15 === 0 && change !== "torch.compile");

  test.each(quick)("$kind in $precision: $change", async (one) => {
    const { answer, summary } = await bench.diff(one);
    expect(answer, summary).toMatch(one.isBug ? /different/ : /identical|rounding/);
  });

  test.each([
    [
      "gpt",
      "decay on norms",
      1,
      "update",
      /updates of 5 norm weights, by .* times rounding.* The gradients agree, so look at the optimizer/,
    ],
    ["gpt", "initial scale", 0, "weights", /from the start: the initial values/],
    ["gpt", "batch repeated from step 8", 8, "gradient", /the data's order/],
    ["gpt", "accumulation undivided", 1, "gradient", /which clipping hides/],
    ["gpt", "dropout rate", 1, "gradient", /dropout is 0.2 in the candidate, against 0.1/],
    ["lstm", "tensor left out", 1, "update", /only the reference trains head.bias/],
    ["resnet", "batch norm momentum", 12, "update", /running statistics/],
  ])("%s with %s is located", async (kind, change, step, part, words) => {
    expect(await diffOf(kind, change)).toMatchObject({
      first: { step, part },
      summary: expect.stringMatching(words),
    });
  });

  test("the steps in fp32 find what bf16 hides", async () => {
    const { answer, first, hidden } = await diffOf("resnet", "batch norm epsilon", "bf16");
    expect([answer, first?.part]).toEqual(["different", "gradient"]);
    expect(hidden.fp32Gradient).toBeLessThan(Number(hidden.gradient) / 100);
  });

  test("renamed and reordered tensors find their partners", async () => {
    expect((await diffOf("gpt", "renamed")).answer).toBe("identical");
    expect((await diffOf("resnet", "parameters reversed")).answer).toBe("identical");
  });

  test("rounding says what could have hidden", async () => {
    const { answer, notes } = await diffOf("gpt", "attention by hand");
    expect(answer).toBe("rounding");
    expect(notes.join(" ")).toMatch(
      /hidden below 0.00\d+% .*Not covered: evaluation, steps after 12 and dropout's masks/,
    );
  });
});

describe("what cannot be compared never passes", { timeout: 120_000 }, () => {
  const record = (change: string, nudge?: number) =>
    bench.record({ kind: "gpt", precision: "fp32", change }, nudge);
  const rerun = (nudge: number) => record("", nudge);
  const edit = async (change: (recording: Recording) => Partial<Recording>): Promise<Diff> => {
    const candidate = await record("accumulation");
    return decide(await measureRounding(await record(""), rerun), { ...candidate, ...change(candidate) });
  };
  const withFirst = (change: object) => (recording: Recording) => ({
    tensors: recording.tensors.map((tensor, at) => (at === 0 ? { ...tensor, ...change } : tensor)),
  });

  test.each<[string, Parameters<typeof edit>[0], RegExp]>([
    ["ranks out of sync", () => ({ ranksDiffer: true }), /ranks/],
    ["a line search", () => ({ hasSearched: true }), /several gradients/],
    ["a batch skipped on one side", () => ({ overflows: [3] }), /scaler/],
    [
      "a tensor split or joined",
      withFirst({ partner: null, name: "qkv" }),
      /No partner for the candidate's qkv/,
    ],
  ])("%s", async (_, change, words) => {
    const { answer, summary, notes } = await edit(change);
    expect([answer, [summary, ...notes].join(" ")]).toEqual(["undecided", expect.stringMatching(words)]);
  });

  test.each([
    [10, "undecided"],
    [1e9, "rounding"],
  ])("idle clipping at %d on one side is %s", async (limit, answer) => {
    const baseline = await measureRounding({ ...(await record("")), clips: [[1, limit, 2]] }, rerun);
    expect(decide(baseline, { ...(await record("accumulation")), clips: [] }).answer).toBe(answer);
  });

  test("a compiled source that the revision's run did not build, although the sides have the same bits", async () => {
    const reference = { ...(await record("")), unbuilt: ["csrc/loss.cu"] };
    const { answer, summary } = await diffRecordings(reference, await record("renamed"), rerun);
    expect([answer, summary]).toEqual(["undecided", expect.stringMatching(/loss\.cu.*same binary.*golden/)]);
  });

  test("NaN on one side is different, and on both undecided", async () => {
    const gradients = Buffer.from(new Float32Array(12 * 33).fill(Number.NaN).buffer).toString("base64");
    expect((await edit(withFirst({ gradients }))).first).toMatchObject({ step: 1, tensor: "tokens.weight" });
    const broken = { ...(await record("")), ...withFirst({ gradients })(await record("")) };
    expect((await diffRecordings(broken, broken, rerun)).summary).toMatch(/Undecided: .* not finite/);
  });

  test.each([
    ["initial scale", /other weights each time/],
    ["labels not shifted", /too wide/],
  ])("a reference whose rerun has its %s", async (change, words) => {
    const result = await diffRecordings(await record(""), await record("mean of means"), () =>
      record(change),
    );
    expect([result.answer, result.summary]).toEqual(["undecided", expect.stringMatching(words)]);
  });
});

test("the figure, the page and the table keep a tensor's name as text", async () => {
  const result: Diff = JSON.parse(
    JSON.stringify(await diffOf("gpt", "decay on norms")).replaceAll("norm1", "<b>|@x"),
  );
  const { data, table } = plotDiff(result);
  expect([data.length, table.rows.length]).toEqual([2, 2 * 12 * 36]);
  expect(JSON.stringify(data)).not.toContain("<b>");
  expect(diffPage(result)).not.toContain("<b>|");
  expect(diffMarkdown(result)).toContain("| `blocks.0.<b>\\|@x.weight` | update | 1 |");
}, 120_000);
