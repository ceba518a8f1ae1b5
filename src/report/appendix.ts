/** How the results were made: environment, corpus and settings. */

import { basename } from "node:path";
import type { Cell } from "../core/figure";
import type { Corpus, RunTask, Shard } from "../core/plan";
import type { Results } from "../core/results";
import { planAtScale } from "../core/scales";
import { corporaOf, describeRanks } from "../core/tasks";
import { renderBlock } from "../html/blocks";
import { renderTable } from "../html/table";
import { type Content, html } from "../html/template";
import { namedAt } from "../plots/text";
import { describeArm, describeModel } from "../stats/words/arms";
import { metricLabel, withUnit } from "../stats/words/metric";
import { count, distinct, list } from "../stats/words/numbers";
import type { Section } from "./page";

/** A table of the distinct rows, each with the number of times that it came. */
function tally(columns: string[], counted: string, rows: Cell[][]): Content {
  const distinct = new Map<string, [Cell[], number]>();
  for (const row of rows)
    distinct.set(JSON.stringify(row), [row, (distinct.get(JSON.stringify(row))?.[1] ?? 0) + 1]);
  const tallied = [...distinct.values()].map(([row, times]) => [...row, times]);
  return rows.length > 0 && renderTable({ columns: [...columns, counted], rows: tallied });
}

function pairs(record: object, separator: string): string {
  const text = (value: unknown): string =>
    typeof value === "object" ? JSON.stringify(value) : String(value);
  return Object.entries(record)
    .map(([key, value]) => key + separator + text(value))
    .join(", ");
}

function environment({ runs, probes, splitError }: Results): Content[] {
  const trained = runs.flatMap(({ arm, record }) => (record ? [{ ...record, arm }] : []));
  const machines = [...trained, ...probes, ...(splitError ? [splitError] : [])].map(
    ({ environment: { device, python, torch, cuda, packages } }) => [
      device,
      python,
      torch,
      cuda,
      pairs(packages, " "),
    ],
  );
  const ways = trained.map(({ arm, implementation, engine, notes }) => [
    arm,
    implementation,
    engine,
    notes.join(" ") || null,
  ]);
  const commands = runs.flatMap(({ arm, command, notes }) =>
    command
      ? [
          [
            arm,
            command.environment.device,
            command.environment.gpus,
            [...command.notes, ...notes].join(" ") || null,
          ],
        ]
      : [],
  );
  const peaks = [
    ...trained.map((record) => [record.arm, "run", record] as const),
    ...probes.map((record) => [record.variant, "probe", record] as const),
  ].flatMap(([arm, kind, { task, environment, peak_bytes_by_gpu: peaks }]) =>
    peaks
      ? [
          [
            arm,
            kind,
            describeRanks(task, environment.device),
            peaks.map((bytes) => Math.round(bytes / 2 ** 20)).join(" | "),
          ],
        ]
      : [],
  );
  return [
    tally(["device", "Python", "torch", "CUDA", "packages"], "runs and probes", machines),
    tally(["arm", "implementation", "engine", "notes"], "runs", ways),
    tally(["arm", "measured in a", "on", "peak MiB of each"], "times", peaks),
    tally(["arm", "device", "GPUs", "notes"], "runs", commands),
  ];
}

function corpusTable(corpus: Corpus): Content[] {
  const row = (split: string, { path, tokens, rows, sha256 }: Shard): Cell[] => [
    split,
    basename(path),
    rows ?? tokens,
    sha256,
  ];
  const rows = [...corpus.train.map((shard) => row("training", shard)), row("validation", corpus.val)];
  const table = renderTable({
    columns: ["split", "shard", corpus.val.rows === undefined ? "tokens" : "rows", "SHA-256"],
    rows,
  });
  return [html`<p>${corpus.description}</p>`, table];
}

/** One row a setting. Where arms differ, each value is given with its arms. */
function recipeRows(tasks: RunTask[]): Cell[][] {
  const settingsOf = (task: RunTask): Record<string, unknown> => ({
    model: describeModel(task.model),
    ...task.recipe,
    timeBudgetS: task.timeBudgetS ?? "none",
  });
  const all = tasks.map((task) => ({ arm: namedAt(task.arm, task), settings: settingsOf(task) }));
  return Object.keys(all[0]?.settings ?? {}).map((key) => {
    const given = all.map(({ arm, settings }) => ({ arm, value: [settings[key]].flat().join(", ") }));
    const values = distinct(given.map(({ value }) => value));
    const arms = (value: string): string =>
      distinct(given.filter((g) => g.value === value).map(({ arm }) => arm)).join(", ");
    return [key, values.map((value) => (values.length > 1 ? `${value} (${arms(value)})` : value)).join("; ")];
  });
}

function settings({ plan }: Results): Content[] {
  const trials = plan.tasks.filter((task) => task.kind === "run" || task.kind === "command");
  if (trials.length === 0) return [];
  const arms = plan.arms.map(({ name, reference, scale }): Cell[] => {
    const own = trials.filter((task) => task.arm === name && task.scale === scale && task.role === "seed");
    const [first] = own;
    const seeds = own.map((task) => (task.kind === "run" ? task.initSeed : task.seed));
    const setup = first?.kind === "run" ? pairs(first.optimizer, ": ") : (first?.command.join(" ") ?? null);
    return [
      namedAt(name, { scale }),
      reference,
      describeArm(planAtScale(plan, scale), name),
      setup,
      seeds.join(", "),
    ];
  });
  const runs = trials.filter((task) => task.kind === "run");
  const rows = [
    ...plan.metrics.flatMap((metric) => [
      ["metric", `${metricLabel(metric.name)}; ${metric.better} is better`],
      ["margin", metric.margin === null ? "the default" : withUnit(metric.margin, metric)],
    ]),
    ...recipeRows(runs.filter(({ role }) => role === "seed")),
    ...(plan.jobBudget ? [["jobBudget", pairs(plan.jobBudget, ": ")]] : []),
  ];
  const setup = runs.length > 0 ? "optimizer" : "command of its first seed";
  return [
    renderTable({ columns: ["arm", "judged against", "is", setup, "seeds"], rows: arms }),
    renderTable({ columns: ["setting", "value"], rows }),
  ];
}

function describeOrigin({ runs, probes, auxiliary = [] }: Results): string {
  const own = [...runs.flatMap(({ record }) => record ?? []), ...probes].map(
    ({ environment }) => environment,
  );
  const devices = distinct(
    [...own, ...runs.flatMap(({ command }) => command?.environment ?? [])].map(({ device }) =>
      device === "cpu" ? "a CPU" : device,
    ),
  );
  const work = [
    count(runs.length + auxiliary.length, "run"),
    ...(probes.length > 0 ? [count(probes.length, "memory probe")] : []),
  ];
  const torch = own.length > 0 ? `, with torch ${list(distinct(own.map(({ torch }) => torch)))}` : "";
  return `They come from ${list(work)}${devices.length > 0 ? ` on ${list(devices)}` : ""}${torch}.`;
}

export function appendixSection(results: Results): Section[] {
  const parts = [
    { id: "environment", title: "Environment", content: environment(results) },
    { id: "corpus", title: "Corpus", content: corporaOf(results.plan).flatMap(corpusTable) },
    { id: "settings", title: "Settings", content: settings(results) },
    {
      id: "source",
      title: "As the source has it",
      content: (results.tables ?? []).map(renderBlock),
    },
  ].filter(({ content }) => content.some(Boolean));
  if (parts.length === 0) return [];
  const title = "How the results were made";
  const body = parts.map(
    ({ id, title, content }) =>
      html`<details class="part"><summary><h3 id="${id}">${title}</h3></summary>${content}</details>`,
  );
  return [
    {
      id: "method",
      title,
      children: parts,
      body: html`<section id="method"><h2>${title}</h2><p class="finding">${describeOrigin(results)}</p>${body}</section>`,
    },
  ];
}
