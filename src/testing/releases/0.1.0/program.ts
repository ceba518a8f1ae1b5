/** Written against release 0.1.0, to run in its finished study. It must compile and run as it is. */

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as ys from "yardstick-kit";

const printed: Record<string, unknown> = {};
const fixed = (value: number | null | undefined) => value?.toPrecision(8) ?? null;
const { signal } = new AbortController();

async function studies(): Promise<ys.Results> {
  const study: ys.Study = ys.openStudy(__dirname);
  const folders: (string | null | undefined)[] = [study.dir, study.out, study.source, study.shards?.val];
  const margin: number | undefined = study.settings?.margin;
  const shards = { train: [join(__dirname, "train.bin")], val: join(__dirname, "val.bin") };
  const preset = await ys.loadStudy(ys.openStudy("gpu", { ...shards, out: join(__dirname, "gpu") }));
  await ys.run(study, { only: "probes" });
  const results: ys.Results = await ys.run(study, {
    only: "runs",
    arms: ["ref", "flash"],
    backend: "local",
    workers: 1,
    deadlineS: 600,
    yes: false,
    detach: false,
    signal,
    onProgress: ({ message, done, total, fraction, secondsLeft, active }) =>
      console.error(message, done / total, fraction, secondsLeft, active[0]?.loss, active[0]?.tokensPerS),
  });
  const cancelled: number = await ys.cancelStudy(study, { signal });
  printed.study = [study.name, folders[0] === __dirname, margin, preset.pending.length, cancelled];
  return results;
}

function records({ plan, runs, probes, splitError, failures, history, imported }: ys.Results): void {
  const run = runs.find(({ label }) => label === "flash_s0") as ys.Run;
  const val: ys.Series = run.val;
  const steps: Float64Array = val.steps;
  const { arm, role, plannedSteps, divergence, record } = run;
  printed.run = [arm, role, plannedSteps, divergence?.onset, [...steps], fixed(val.values.at(-1))];
  printed.series = [run.train.values.length, fixed(run.lr.values[10]), typeof run.pairKey];
  if (!record) throw new Error("A study's run has a record.");
  const numbers: (number | null)[] = [record.val_loss, record.final_loss, record.tokens_per_s];
  const counts: number[] = [record.n_params, record.steps, record.tokens, record.task.recipe.batch];
  printed.record = [numbers.map(fixed), counts, record.implementation, record.environment.device];
  printed.recordKeys = Object.fromEntries(Object.keys(record).map((key) => [key, true]));
  const rates: number[] = plan.tasks.flatMap((task) => (task.kind === "run" ? task.recipe.lr : []));
  printed.plan = [plan.name, plan.margin, plan.corpus?.vocab, rates, plan.arms.map(({ name }) => name)];
  printed.probes = probes.map(({ variant, model, n_params }) => `${variant} ${model} ${n_params}`).sort();
  printed.rest = [splitError?.exhaustive, failures.map(({ cause }) => cause), history[0]?.margin, imported];
}

const MARKS: Record<ys.Verdict, string> = {
  diverged: "x",
  inconclusive: "?",
  equivalent: "=",
  worse: "-",
  better: "+",
};

function summarize(comparison: ys.Comparison): unknown[] {
  const { candidate, reference, verdict, gap, ci90, p, n, runs, pairs, warnings } = comparison;
  const noWorse: boolean = comparison.noWorseThanMargin;
  const text: string[] = [comparison.headline, comparison.reason, ...comparison.details];
  console.error(text, warnings.find(({ code }) => code === "different-cards")?.message);
  const numbers = [gap, ci90?.[0], p, runs.candidate[0]?.loss, pairs[0]?.gap, comparison.gapInPerplexity];
  return [candidate, reference, MARKS[verdict], noWorse, comparison.metric, n.candidate, numbers.map(fixed)];
}

function verdicts(results: ys.Results): void {
  const arm = (name: string) => results.runs.filter((run) => run.arm === name);
  const series = (last: number): ys.Series => ({
    steps: Float64Array.of(0, 1, 2),
    values: Float64Array.of(5, 4, last),
  });
  const made = (last: number): ys.Run => ({
    label: `run ${last}`,
    arm: "made",
    role: "seed",
    pairKey: null,
    train: series(last + 0.1),
    val: series(last),
    lr: { steps: new Float64Array(), values: new Float64Array() },
    trainIsMean: false,
    plannedSteps: null,
    divergence: null,
    record: null,
  });
  const finals = (losses: number[]) => losses.map((loss) => ({ label: `${loss}`, loss }));
  const names = { reference: "old", candidate: "new" };
  printed.verdicts = [
    ...ys.compareStudy(results),
    ys.compareRuns(arm("ref"), arm("mine"), { margin: 0.5, paired: true, metric: "train_loss", names }),
    ys.compareRuns([3, 3.02, 3.01].map(made), [3.1, 3.13, 3.11].map(made), { metric: "val_loss" }),
    ys.compareRuns(finals([3, 3.002, 3.001]), finals([3.0005, 3.0015, 3.003])),
  ].map(summarize);
  printed.savings = ys.summarizeSavings(results).map((savings: ys.Savings) => {
    const { candidate, bytesPerParameter, peakBytes, tokensPerSecond, stepMs, memory, speed } = savings;
    console.error(memory.length, speed.length, savings.warnings.length, peakBytes?.device, stepMs?.model);
    return [candidate, fixed(bytesPerParameter?.change), fixed(tokensPerSecond?.candidate)];
  });
}

function logs(): void {
  const options: ys.CompareLogsOptions = {
    ...ys.exampleLogs(),
    margin: 0.05,
    paired: true,
    metric: "val_loss",
  };
  const { comparison, results } = ys.compareLogs(options);
  const log: ys.Log = ys.readLog(options.ref[0] as string, { metric: "val_loss" });
  const series = log.series.map(({ name, metric, kind, steps }) => [name, metric, kind, steps.length]);
  printed.logs = [summarize(comparison), log.axis, log.notes, log.runs.length, series];
  ys.show(ys.plotLog(log), ys.plotGap(results, { candidate: comparison }), comparison);
}

function figures(results: ys.Results): void {
  const comparisons = ys.compareStudy(results).slice(0, 2);
  const drawn: ys.Figure[] = [
    ys.plotCurves(results, { loss: "val", arms: ["ref"], from: "10%", to: 140, logSteps: true }),
    ys.plotGap(results, { candidate: "mine" }),
    ys.plotFinalGaps(results, { candidate: "adamax" }),
    ys.plotTradeoff(results, { against: "stepTime", comparisons }),
    ys.plotTradeoff(results, { against: "throughput" }),
    ys.plotTradeoff(results, { against: "bytes" }),
    ys.plotMemory(results, { model: "gpt-7m" }),
    ys.plotScaling(results, { memory: "state" }),
    ys.plotScaling(results, { memory: "peak" }),
    ys.plotStepTime(results, { model: "gpt-tiny" }),
    ys.plotCompanding(results),
    ys.plotStateTrace(results, { quantity: "updateNorm", arms: ["flash"] }),
    ys.plotStateError(results),
    ys.plotSplitError(results),
  ];
  const tables: ys.TextTable[] = [
    ys.rankingTable(results, { comparisons }),
    ys.ablationTable(results),
    ys.claimsTable(results),
    ys.profileTable(results),
    ys.resnetTable(results),
  ];
  const gap = ys.plotGap(results);
  if (gap.layout.yaxis) gap.layout.yaxis.range = [-0.05, 0.05];
  gap.title = `${gap.title}: ${gap.caption} ${gap.warnings.join(" ")} ${gap.data.length}`;
  const table: ys.Table = gap.table;
  const frames: ys.DataFrame[] = [
    ys.runsFrame(results),
    ys.curvesFrame(results, "val"),
    ys.curvesFrame(results, "lr"),
    ys.probesFrame(results),
    ys.tableFrame(table),
  ];
  ys.show(gap, [drawn, tables], frames[0], new (ys.danfo().DataFrame)([[1]]), "text", null, undefined);
  printed.figures = [...drawn, ...tables].map(({ kind, table }) => [kind, table.rows.length]);
  printed.frames = frames.map(({ shape, columns }) => [
    shape[0],
    Object.fromEntries(columns.map((name) => [name, true])),
  ]);
  printed.linearArms = ys.linearArms(results);
}

async function corpus(): Promise<void> {
  const [train, val] = [join(__dirname, "train.jsonl"), join(__dirname, "val.jsonl")];
  writeFileSync(train, '{"body": "One document."}\n{"body": "And another, which is longer."}\n');
  writeFileSync(val, '{"body": "A third."}\n');
  printed.corpus = await ys.buildCorpus([train], {
    out: join(__dirname, "corpus"),
    val: [val],
    valShare: undefined,
    dataset: undefined,
    revision: undefined,
    field: "body",
    format: "jsonl",
    documents: "line",
    shardTokens: 1_000_000,
    description: "three lines",
    force: true,
    signal,
    onProgress: ({ message, done, total }) => console.error(message, done / total),
  });
}

async function main(): Promise<void> {
  const results = await studies();
  for (const use of [records, verdicts, figures, logs, corpus]) await use(results);
  try {
    ys.readLog(join(__dirname, "absent.log"));
  } catch (error) {
    printed.refusal = error instanceof ys.InputError && error.name;
  }
  console.log(JSON.stringify(printed));
}

main();
