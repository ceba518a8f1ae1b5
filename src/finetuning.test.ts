import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { packagePath } from "./core/paths";
import { fromRecord } from "./core/results";
import { loadStudy } from "./design/load";
import { openStudy } from "./design/open";
import { exportStudy } from "./launch/exchange/export";
import { mergeStudy } from "./launch/exchange/merge";
import { setUpPython } from "./launch/python/packages";
import { summarizeSavings } from "./stats/savings";
import { ON_CPU } from "./testing/command";
import { scratchFolder, write } from "./testing/scratch";
import { compareStudy } from "./verdict/study";

const rows = (from: number, count: number): string =>
  Array.from({ length: count }, (_, n) => `${from + n} twice,${"ha".repeat(n % 7)} ${2 * (from + n)}\n`).join(
    "",
  );

test("a model in a folder is fine-tuned from an export, and judged without model or data", async () => {
  const [dir, job] = [scratchFolder(), scratchFolder()];
  const { executable, env } = await setUpPython(["base", "finetuning"]);
  await execa(executable, [packagePath("python", "tests", "tiny_model.py"), join(dir, "tiny")], { env });
  write(join(dir, "train.csv"), `q,a\n${rows(0, 29)}`);
  write(join(dir, "val.csv"), `q,a\n${rows(28, 8)}`);
  const settings = {
    model: { hf: "tiny" },
    corpus: { train: "train.csv", val: "val.csv", prompt: "q", answer: "a" },
    recipe: { steps: 8, batch: 2, context: 24, lr: 0.01 },
    seeds: 3,
    arms: ["ref", "lora"].map((name) => ({ name, lora: name === "lora", probe: false })),
  };
  write(join(dir, "study.json"), JSON.stringify(settings));

  expect(await exportStudy(openStudy(dir), job, { shards: true })).toMatchObject({
    tasks: 6,
    absentShards: [],
  });
  expect(readFileSync(join(job, "requirements.txt"), "utf8")).toMatch(/^peft==/m);
  for (const name of ["tiny", "train.csv", "val.csv"]) rmSync(join(dir, name), { recursive: true });
  await execa(executable, ["-m", "yardstick", "plan.json", "--workers", "1"], { cwd: job, env: ON_CPU });
  await mergeStudy(openStudy(dir), job);

  const results = await loadStudy(openStudy(dir));
  const [comparison] = compareStudy(results);
  expect(comparison).toMatchObject({
    subject: "LoRA (rank 16, alpha 32) in place of full fine-tuning",
    step: 8,
  });
  const before = results.runs[0]?.val.values[0]?.toFixed(4);
  expect(comparison?.details.join(" ")).toContain(
    `Before training, the validation loss was ${before}. ref improved it by`,
  );
  const codes = comparison?.warnings.map(({ code }) => code);
  expect(codes).toEqual(expect.arrayContaining(["setup", "setup"]));
  expect(codes).not.toContain("no-effect");
  expect(summarizeSavings(results)[0]?.bytesPerParameter?.change).toBeLessThan(0);

  const warned = (margin: number) =>
    compareStudy({
      ...results,
      plan: { ...results.plan, metrics: [{ ...results.plan.metrics[0], margin }] },
    })[0]?.warnings.some(({ message }) => message.includes("learns nothing would pass"));
  expect([warned(0.01), warned(10)]).toEqual([false, true]);

  // 0.2.0 took other targets, and recorded no version of them.
  const older = results.runs.map((run) => {
    if (run.arm !== "ref" || !run.record) return run;
    return {
      ...run,
      ...fromRecord({ ...run.record, environment: { ...run.record.environment, packages: {} } }),
    };
  });
  const [mixed] = compareStudy({ ...results, runs: older });
  expect(mixed?.warnings.find(({ message }) => message.includes("yardstick targets"))?.blocks).toBeTruthy();

  Object.assign(results.runs[0]?.record?.examples ?? {}, { val_digest: "other" });
  expect(compareStudy(results)[0]).toMatchObject({
    gap: null,
    reason: expect.stringMatching(/tokenizers/),
  });
}, 600_000);
