/** How the results were made: environment, corpus and settings. */

import { basename } from "node:path";
import type { Cell } from "../core/figure";
import type { RunTask, Shard } from "../core/plan";
import type { Results } from "../core/results";
import { renderBlock } from "../html/blocks";
import { renderTable } from "../html/table";
import { type Content, html } from "../html/template";
import { distinct } from "../stats/words/numbers";
import { modelName } from "./answer";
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
  return [
    tally(["device", "Python", "torch", "CUDA", "packages"], "runs and probes", machines),
    tally(["arm", "implementation", "engine", "notes"], "runs", ways),
  ];
}

function corpus({ plan: { corpus } }: Results): Content[] {
  if (!corpus) return [];
  const row = (split: string, { path, tokens, sha256 }: Shard): Cell[] => [
    split,
    basename(path),
    tokens,
    sha256,
  ];
  const rows = [...corpus.train.map((shard) => row("training", shard)), row("held-out", corpus.val)];
  const table = renderTable({ columns: ["split", "shard", "tokens", "SHA-256"], rows });
  return [
    html`<p>${corpus.description}</p>`,
    rows.length > 6 ? html`<details><summary>${rows.length} shards</summary>${table}</details>` : table,
  ];
}

/** One row a setting. Where arms differ, each value is given with its arms. */
function recipeRows(tasks: RunTask[]): Cell[][] {
  const settingsOf = (task: RunTask): Record<string, unknown> => ({
    model: modelName(task.model),
    ...task.recipe,
    timeBudgetS: task.timeBudgetS ?? "none",
  });
  const all = tasks.map((task) => ({ arm: task.arm, settings: settingsOf(task) }));
  return Object.keys(all[0]?.settings ?? {}).map((key) => {
    const given = all.map(({ arm, settings }) => ({ arm, value: [settings[key]].flat().join(", ") }));
    const values = distinct(given.map(({ value }) => value));
    const arms = (value: string): string =>
      distinct(given.filter((g) => g.value === value).map(({ arm }) => arm)).join(", ");
    return [key, values.map((value) => (values.length > 1 ? `${value} (${arms(value)})` : value)).join("; ")];
  });
}

function settings({ plan }: Results): Content[] {
  const tasks = plan.tasks.filter((task) => task.kind === "run");
  if (tasks.length === 0) return [];
  const arms = plan.arms.map(({ name, reference }): Cell[] => {
    const own = tasks.filter((task) => task.arm === name);
    const seeds = own.filter((task) => task.role === "seed").map((task) => task.initSeed);
    return [name, reference, pairs(own[0]?.optimizer ?? {}, ": "), seeds.join(", ")];
  });
  const budget = plan.jobBudget ? [["jobBudget", pairs(plan.jobBudget, ": ")]] : [];
  const rows = [["margin", `${plan.margin} nats`], ...recipeRows(tasks), ...budget];
  return [
    renderTable({ columns: ["arm", "judged against", "optimizer", "seeds"], rows: arms }),
    renderTable({ columns: ["setting", "value"], rows }),
  ];
}

export function appendixSection(results: Results): Section[] {
  const parts = [
    { id: "environment", title: "Environment", content: environment(results) },
    { id: "corpus", title: "Corpus", content: corpus(results) },
    { id: "settings", title: "Settings", content: settings(results) },
    {
      id: "source",
      title: "As the source has it",
      content: (results.tables ?? []).map(renderBlock),
    },
  ].filter(({ content }) => content.some(Boolean));
  if (parts.length === 0) return [];
  const title = "How the results were made";
  const body = parts.map(({ id, title, content }) => html`<h3 id="${id}">${title}</h3>${content}`);
  return [
    {
      id: "method",
      title,
      children: parts,
      body: html`<section id="method"><h2>${title}</h2>${body}</section>`,
    },
  ];
}
