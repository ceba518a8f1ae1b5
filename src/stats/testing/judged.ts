import type { RunRecord } from "../../core/records";
import { fromRecord, type Results, type Run } from "../../core/results";
import { type SyntheticOptions, syntheticResults } from "../../store/testing/synthetic";
import { compareStudy } from "../../verdict/study";
import type { Comparison } from "../types";

export const TWO_ARMS = [{ name: "ref" }, { name: "flash" }];

/** The last comparison of a study whose runs, where their label matches, were first changed. */
export function judged(
  label: RegExp,
  change: (record: RunRecord, run: Run, results: Results) => unknown,
  options?: SyntheticOptions,
): Comparison {
  const results = syntheticResults({ arms: TWO_ARMS, ...options });
  for (const run of results.runs.filter((one) => label.test(one.label))) {
    change(run.record as RunRecord, run, results);
    run.environment = fromRecord(run.record as RunRecord).environment ?? {};
  }
  return compareStudy(results).at(-1) as Comparison;
}
