import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { FORMAT } from "../core/plan";
import { loadStudy } from "../design/load";
import { isRunnable, type Study } from "../design/study";
import { writeIfChanged, writeInto, writeJson } from "../files/write";
import { compareStudy } from "../stats/study";
import type { Comparison } from "../stats/types";
import { recordVerdictsSeen } from "../store/history";
import { type RerunOptions, rerunNotebooks } from "./rerun";
import { studyPage } from "./study-page";
import { findTroubles, summarizeTroubles, type Trouble } from "./troubles";

export interface Report {
  file: string;
  comparisons: Comparison[];
  troubles: Trouble[];
  /** A run, a probe or a cell failed. */
  failed: boolean;
}

/** Reruns the study's notebooks, then writes `report.html` and `verdicts.json` to `study.out`. */
export async function writeReport(study: Study, options: RerunOptions = {}): Promise<Report> {
  const { out } = study;
  writeInto(out, () => mkdirSync(out, { recursive: true }));
  const { notebooks, cutShort } = await rerunNotebooks(study, options);
  const results = await loadStudy(study);
  const comparisons = compareStudy(results);
  if (isRunnable(study)) await recordVerdictsSeen(out, results);

  const file = join(out, "report.html");
  writeJson(join(out, "verdicts.json"), { format: FORMAT, comparisons });
  writeIfChanged(file, studyPage(results, comparisons, notebooks));
  const troubles = findTroubles(results, notebooks);
  return {
    file,
    comparisons,
    troubles,
    failed: cutShort || troubles.some(({ status }) => status === "failed"),
  };
}

/** For the terminal: each verdict with its warnings, what is missing, and where the report is. */
export function describeReport({ file, comparisons, troubles }: Report): string {
  const verdicts = comparisons.flatMap(({ candidate, reference, verdict, headline, warnings }) => [
    `${candidate} against ${reference}: ${verdict}. ${headline}`,
    ...warnings.map(({ message }) => `  Warning: ${message}`),
  ]);
  const failures = troubles.filter(({ status }) => status === "failed");
  return [
    ...verdicts,
    ...failures.map(({ name, cause }) => `${name} failed: ${cause}`),
    ...(troubles.length > 0 ? [`The report is incomplete: ${summarizeTroubles(troubles)}.`] : []),
    `Report: ${file}`,
  ].join("\n");
}
