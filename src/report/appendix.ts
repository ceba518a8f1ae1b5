/** How the results were made: environment, corpus and settings. */

import { basename } from "node:path";
import { groups } from "d3-array";
import type { Cell } from "../core/figure";
import type { Corpus, RunTask, Shard, Trial } from "../core/plan";
import type { Results } from "../core/results";
import { planAtScale } from "../core/scales";
import { corporaOf, describeRanks, isTrial, seedOf, seedTrials } from "../core/tasks";
import { renderBlock } from "../html/blocks";
import { renderTable } from "../html/table";
import { type Content, html } from "../html/template";
import { describeArm, describeModel, text } from "../stats/words/arms";
import { describeDirection, metricLabel, withUnit } from "../stats/words/metric";
import { count, distinct, list, namedAt } from "../stats/words/numbers";
import type { Section } from "./page";

/** A table of the distinct rows. Its last column is the number of times that each came. */
function tally(columns: string[], all: Cell[][]): Content {
  const rows = groups(all, (row) => JSON.stringify(row)).map(([, same]) => [...(same[0] ?? []), same.length]);
  return rows.length > 0 && renderTable({ columns, rows });
}

function pairs(record: object, separator = ": "): string {
  const entries = Object.entries(record).map(([key, value]) => key + separator + text(value));
  return entries.join(", ");
}

function environment({ runs, probes, splitError }: Results): Content[] {
  const trained = runs.flatMap(({ arm, record }) => (record ? { ...record, arm } : []));
  const machines = [...trained, ...probes, ...(splitError ? [splitError] : [])].map((record) => {
    const { device, python, torch, cuda, packages } = record.environment;
    return [device, python, torch, cuda, pairs(packages, " ")];
  });
  const ways = trained.map((run) => [run.arm, run.implementation, run.engine, run.notes.join(" ") || null]);
  const measured = [...trained, ...probes.map((probe) => ({ ...probe, arm: probe.variant }))];
  const peaks = measured.flatMap(({ arm, task, environment, peak_bytes_by_gpu }) => {
    const each = peak_bytes_by_gpu?.map((bytes) => Math.round(bytes / 2 ** 20)).join(" | ");
    return each ? [[arm, task.kind, describeRanks(task, environment.device), each]] : [];
  });
  const commands = runs.flatMap(({ arm, command, notes }) => {
    if (!command) return [];
    const { device, gpus } = command.environment;
    return [[arm, device, gpus, [...command.notes, ...notes].join(" ") || null]];
  });
  return [
    tally(["device", "Python", "torch", "CUDA", "packages", "runs and probes"], machines),
    tally(["arm", "implementation", "engine", "notes", "runs"], ways),
    tally(["arm", "measured in a", "on", "peak MiB of each", "times"], peaks),
    tally(["arm", "device", "GPUs", "notes", "runs"], commands),
  ];
}

function corpusTable({ description, train, val }: Corpus): Content {
  const row = (split: string, one: Shard) => [split, basename(one.path), one.rows ?? one.tokens, one.sha256];
  const rows = [...train.map((shard) => row("training", shard)), row("validation", val)];
  const columns = ["split", "shard", val.rows === undefined ? "tokens" : "rows", "SHA-256"];
  return html`<p>${description}</p>${renderTable({ columns, rows })}`;
}

/** Whichever of these a trial has. */
function settingsOf(trial: Trial): Record<string, unknown> {
  const { model, recipe, timeBudgetS }: Partial<RunTask> = Object(trial);
  return model ? { model: describeModel(model), ...recipe, timeBudgetS: timeBudgetS ?? "none" } : {};
}

/** One row a setting. Where arms differ, each value is given with its arms. */
function settingRows(trials: Trial[]): Cell[][] {
  const armsOf = (some: Trial[]): string => distinct(some.map((one) => namedAt(one.arm, one))).join(", ");
  return distinct(trials.map(settingsOf).flatMap(Object.keys)).map((key) => {
    const alike = groups(trials, (trial) => [settingsOf(trial)[key]].flat().join(", "));
    const values = alike.map(([value, some]) => (alike.length > 1 ? `${value} (${armsOf(some)})` : value));
    return [key, values.join("; ")];
  });
}

function settings({ plan }: Results): Content[] {
  const trials = plan.tasks.filter((task): task is Trial => isTrial(task) && task.role === "seed");
  if (!plan.tasks.some(isTrial)) return [];
  const arms = plan.arms.map(({ name, reference, scale }): Cell[] => {
    const here = planAtScale(plan, scale);
    const own = seedTrials(here, name);
    const { optimizer, command } = Object(own[0]);
    const exact = command?.join(" ") ?? (optimizer ? pairs(optimizer) : null);
    return [namedAt(name, { scale }), reference, describeArm(here, name), exact, own.map(seedOf).join(", ")];
  });
  const rows = [
    ...plan.metrics.flatMap((metric) => [
      ["metric", `${metricLabel(metric.name)}; ${describeDirection(metric)}`],
      ["margin", metric.margin === null ? "the default" : withUnit(metric.margin, metric)],
    ]),
    ...settingRows(trials),
    ...(plan.jobBudget ? [["jobBudget", pairs(plan.jobBudget)]] : []),
  ];
  return [
    renderTable({ columns: ["arm", "judged against", "is", "its first seed runs", "seeds"], rows: arms }),
    renderTable({ columns: ["setting", "value"], rows }),
  ];
}

function describeOrigin({ runs, probes, auxiliary = [] }: Results): string {
  const all = (fact: "device" | "torch"): string[] =>
    distinct([...runs, ...probes].flatMap(({ environment }) => environment[fact] ?? []));
  const devices = list(all("device").map((device) => (device === "cpu" ? "a CPU" : device)));
  const torch = list(all("torch"));
  const probed = probes.length > 0 ? ` and ${count(probes.length, "memory probe")}` : "";
  return `They come from ${count(runs.length + auxiliary.length, "run")}${probed}${devices && ` on ${devices}`}${torch && `, with torch ${torch}`}.`;
}

export function appendixSection(results: Results): Section[] {
  const children = [
    { id: "environment", title: "Environment", content: environment(results) },
    { id: "corpus", title: "Corpus", content: corporaOf(results.plan).map(corpusTable) },
    { id: "settings", title: "Settings", content: settings(results) },
    { id: "source", title: "As the source has it", content: (results.tables ?? []).map(renderBlock) },
  ].filter(({ content }) => content.some(Boolean));
  const title = "How the results were made";
  const parts = children.map(
    ({ id, title, content }) =>
      html`<details class="part"><summary><h3 id="${id}">${title}</h3></summary>${content}</details>`,
  );
  const body = html`<section id="method"><h2>${title}</h2><p class="finding">${describeOrigin(results)}</p>${parts}</section>`;
  return parts.length > 0 ? [{ id: "method", title, children, body }] : [];
}
