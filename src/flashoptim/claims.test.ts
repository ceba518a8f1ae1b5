import { describe, expect, test } from "vitest";
import type { ProbeRecord } from "../core/records";
import type { Results } from "../core/results";
import { type SyntheticOptions, syntheticResults } from "../store/testing/synthetic";
import { claimsTable } from "./claims";
import { plotMemory } from "./memory";
import { profileTable, resnetTable } from "./profiles";
import { findProbes } from "./published";
import { presetResults } from "./testing/preset";
import { controlledStudy, flash, makePortable, probe, REFERENCE, sweep } from "./testing/studies";

const EMPTY = syntheticResults({ arms: [], probes: false });

function row(results: Results, claim: string) {
  const rows = claimsTable(results).table.rows.filter(([text]) => String(text).includes(claim));
  expect(rows).toHaveLength(1);
  const [, paper, ours, scale, status] = rows[0] ?? [];
  return { paper, ours, scale, status };
}

const probed = (...probes: ProbeRecord[]): Results => ({ ...EMPTY, probes });
const gptReference = probe("gpt-124m", REFERENCE, [4, 4, 8]);

test("a study with no results tests nothing", () => {
  const { table, title } = claimsTable(EMPTY);
  expect(new Set(table.rows.map((cells) => cells[4]))).toEqual(new Set(["not tested"]));
  expect(title).toContain("claims: 39 not tested");
  expect(table.rows).toHaveLength(claimsTable(presetResults("claims")).table.rows.length);
});

test("the claims preset has the runs and probes to test every claim but the 8B model's", () => {
  const { rows } = claimsTable(presetResults("claims")).table;
  expect(rows.filter((cells) => cells[4] === "not tested").map(([claim]) => claim)).toEqual([
    "Peak memory in fine-tuning Llama-3.1-8B",
  ]);
});

test("the 8B claim says which side is estimated and which measured", () => {
  const { paper, ours } = row(EMPTY, "Llama-3.1-8B");
  expect(paper).toContain("175 → 113 GiB");
  const [, from, to] = /([\d.]+) GiB \(estimated.*→ ([\d.]+) GiB \(measured/.exec(String(ours)) ?? [];
  const bytesPerParameter = (gib?: string) => (Number(gib) * 2 ** 30) / 8_030_261_248;
  expect(bytesPerParameter(from)).toBeCloseTo(16, 0);
  expect(bytesPerParameter(to)).toBeCloseTo(7.125, 0);
});

test("a probe with LoRA is not held against the paper's figures", () => {
  const model = { hf: "a/b", revision: "0", lora: { rank: 16, alpha: 32, dropout: 0 } };
  const adapted = { ...gptReference, task: { ...gptReference.task, model } };
  const sources = (one: ProbeRecord) => plotMemory(probed(one)).table.rows.flat();
  expect(sources(gptReference)).toContain("paper");
  expect(sources(adapted)).not.toContain("paper");
  expect(findProbes(probed(adapted), "adamw", "reference")).toEqual([]);
});

describe("quality", () => {
  const quality = (arm: object, options: SyntheticOptions = {}) =>
    row(
      syntheticResults({ arms: [{ name: "ref" }, { name: "mine", ...arm }], ...options }),
      "AdamW loses no quality",
    );

  test.each([
    [{ gap: 0 }, "reproduced"],
    [{ gap: -0.1 }, "reproduced"],
    [{ gap: 0.05 }, "not reproduced"],
    [{ divergeAt: 40 }, "not reproduced"],
    [{ gap: 0, seeds: 1 }, "undecided"],
  ])("%o is %s", (arm, status) => expect(quality(arm).status).toBe(status));

  test("an interval that spans 0.01 is undecided", () => {
    expect(quality({ gap: 0.01 })).toMatchObject({
      status: "undecided",
      ours: expect.stringContaining("spans 0.01"),
    });
  });

  test("a check that blocks a yes leaves the claim undecided", () => {
    const results = syntheticResults({ arms: [{ name: "ref" }, { name: "mine", failed: 1 }] });
    expect(row(results, "AdamW loses no quality")).toMatchObject({
      status: "undecided",
      ours: expect.stringContaining("blocked by"),
    });
  });

  test("a check that blocks any answer does so too, however large the gap", () => {
    const results = syntheticResults({ arms: [{ name: "ref" }, { name: "mine", gap: 0.05 }] });
    results.plan.metrics[0] = { ...results.plan.metrics[0], assumed: true };
    expect(row(results, "AdamW loses no quality").status).toBe("undecided");
  });

  test("a study's own wide margin does not loosen the rule", () => {
    expect(quality({ gap: 0.05 }, { margin: 1 }).status).toBe("not reproduced");
  });

  test("the scale is stated, with a warning that it is not the paper's", () => {
    expect(quality({}).scale).toBe("gpt-124m, 300 steps of 8,192 tokens, 5 seeds, flashoptim");
    expect(claimsTable(syntheticResults()).warnings[0]).toContain("2,457,600 tokens, 0.025% of the paper's");
  });
});

describe("instability", () => {
  const CLAIM = "With linear 8-bit states";

  test("is reproduced against a healthy control", () => {
    expect(row(controlledStudy(), CLAIM)).toMatchObject({
      status: "reproduced",
      ours: "2 of 2 diverged, at steps 40 to 41; control: 0 of 5 diverged",
    });
    expect(row(controlledStudy(), "variance alone").status).toBe("not tested");
  });

  test("the library is no control for the portable optimizer", () => {
    expect(row(syntheticResults(), CLAIM)).toMatchObject({
      status: "not tested",
      ours: expect.stringContaining("no companded control"),
    });
  });

  test.each([
    [{}, {}, "not reproduced"],
    [{ divergeAt: 40 }, { divergeAt: 40 }, "undecided"],
  ])("control %o and linear %o give %s", (control, linear, status) => {
    const results = syntheticResults({
      arms: [{ name: "ref" }, { name: "flash", ...control }, { name: "linear", ...linear }],
    });
    makePortable(results, "flash");
    expect(row(results, CLAIM).status).toBe(status);
  });

  test("an arm whose live states were not linear proves nothing", () => {
    const results = controlledStudy();
    for (const { record } of results.runs) if (record) record.state_check = { variance: "companded" };
    expect(row(results, CLAIM).status).toBe("not tested");
  });
});

describe("memory", () => {
  test("bytes per parameter allow for the scales, and a checkpoint's extra byte does not pass", () => {
    const results = probed(
      gptReference,
      probe("gpt-124m", flash(), [2, 2, 3.125], { checkpoint_bytes: 6.125 * 124_475_904 }),
    );
    expect(row(results, "AdamW: bytes")).toMatchObject({
      paper: "16 → 7",
      ours: "16 → 7.125",
      status: "reproduced",
    });
    expect(row(results, "checkpoint")).toMatchObject({ ours: "12 → 6.125", status: "not reproduced" });
    expect(row(results, "SGD: bytes").status).toBe("not tested");
  });

  test("the weight-split row is judged on fp32 states, with the library's bf16 ones beside it", () => {
    const library = probe("gpt-124m", flash({ momentum: "bf16", variance: "bf16" }), [2, 2, 5]);
    const papers = probe("gpt-124m", flash({ momentum: "fp32", variance: "fp32" }), [2, 2, 9]);
    const claim = "GPT-2 124M, AdamW, weight split only";
    expect(row(probed(gptReference, library), claim).status).toBe("not tested");
    expect(row(probed(library, papers), claim)).toMatchObject({
      ours: "0.232 / 1.043; with the library's bf16 states 0.232 / 0.580",
      status: "reproduced",
    });
    expect(profileTable(probed(library, papers)).table.rows.map((cells) => cells[2])).toEqual([
      "0.23 / 1.04",
      "no such row",
    ]);
  });

  test.each([
    [{ step_ms: 2.2 }, "reproduced"],
    [{ step_ms: 2.4 }, "not reproduced"],
    [{ step_ms: 1, implementation: "portable" }, "not tested"],
  ])("against 2 ms, a flash step of %o is %s", (changes, status) => {
    const results = probed(
      { ...gptReference, step_ms: 0.5 },
      probe("gpt-124m", flash({ weights: "fp32", momentum: "fp32", variance: "fp32" }), [4, 4, 8], {
        step_ms: 2,
      }),
      probe("gpt-124m", flash(), [2, 2, 3.125], changes),
    );
    expect(row(results, "GPT-2 124M, AdamW: flash's step").status).toBe(status);
  });

  test("torch's optimizer is not the paper's timed reference: its ratio is given, and not judged", () => {
    const results = probed(
      { ...gptReference, step_ms: 2 },
      probe("gpt-124m", flash(), [2, 2, 3.125], { step_ms: 8 }),
    );
    expect(row(results, "GPT-2 124M, AdamW: flash's step")).toMatchObject({
      status: "not tested",
      ours: expect.stringContaining("×4.00"),
    });
  });

  test("ResNet-50's hypothesis is judged apart from its plain row", () => {
    const plain = [probe("resnet50", REFERENCE, [4, 4, 8]), probe("resnet50", flash(), [2, 2, 3.125])];
    const results = probed(
      ...plain,
      probe("resnet50", flash(), [2.164, 2.164, 3.526], { fullPrecisionHead: true }),
    );
    expect(row(results, "ResNet-50, AdamW, flash:").status).toBe("not reproduced");
    expect(row(results, "hypothesis")).toMatchObject({ ours: "45.9% / 55.9%", status: "reproduced" });
    expect(row(probed(...plain), "hypothesis").status).toBe("not tested");
    expect(resnetTable(results).table.rows.map((cells) => cells[3])).toEqual(["", "no", "yes"]);
  });
});

describe("errors", () => {
  test.each([
    ["mean relative error", { int16: 2e-9 }],
    ["restored exactly", { exact: 0.999 }],
    ["about as good", { int8: 1e-5 }],
    ["about as good", { bf16: 9e-7, int8: 1e-6 }],
  ])("%s fails with %o", (claim, changes) => {
    expect(row({ ...EMPTY, splitError: sweep() }, claim).status).toBe("reproduced");
    expect(row({ ...EMPTY, splitError: sweep(changes) }, claim).status).toBe("not reproduced");
  });

  test("each state's error is judged, and which gains more", () => {
    const results = syntheticResults();
    expect(row(results, "helps the variance")).toMatchObject({
      ours: "error ÷4 against ÷1.5",
      status: "reproduced",
    });
    for (const error of results.runs.flatMap((run) => run.record?.state_error ?? [])) {
      if (error.state === "variance") error.companded = 1;
    }
    const statuses = ["lowers the momentum", "lowers the variance", "helps the variance"].map(
      (claim) => row(results, claim).status,
    );
    expect(statuses).toEqual(["reproduced", "not reproduced", "not reproduced"]);
  });
});
