import { metricNamed } from "../../core/metric";
import type { CommandTask } from "../../core/plan";
import type { Results, Run } from "../../core/results";
import { toCommandRun } from "../../store/load";
import { syntheticResults } from "../../store/testing/synthetic";
import { recordBase } from "../../store/testing/synthetic-records";
import { points } from "./runs";

/** A made-up study of a command, with each seed's last accuracy. A null is a run that is still pending. */
export function commandStudy(ref: (number | null)[], lean: (number | null)[]): Results {
  const results = syntheticResults({ arms: [], probes: false });
  const arms = [
    { name: "ref", reference: null, vars: { width: 64 } },
    { name: "lean", reference: "ref", vars: { width: 32 } },
  ];
  Object.assign(results.plan, { arms, corpus: null, metrics: [{ ...metricNamed("val/acc"), margin: null }] });
  for (const { name: arm, vars } of arms) {
    for (const [seed, accuracy] of (arm === "ref" ? ref : lean).entries()) {
      const name = `${arm}_s${seed}`;
      const task: CommandTask = {
        ...{
          kind: "command",
          id: name,
          name,
          arm,
          role: "seed",
          seed,
          repeat: 0,
          files: null,
          gpus: null,
          timeoutS: null,
        },
        command: ["train", `${seed}`, `${vars.width}`],
      };
      results.plan.tasks.push(task);
      if (accuracy === null) {
        results.pending.push(task);
        continue;
      }
      const command: Run["command"] = {
        ...{
          ...recordBase(task),
          status: "ok",
          environment: { device: "Synthetic GPU", gpus: 1 },
          kept: {},
          notes: [],
        },
        ...{ elapsed_s: vars.width + seed, peak_gpu_bytes: vars.width * 2 ** 25, peak_host_bytes: 2 ** 30 },
      };
      const val = points([1, 0.5], [2, 0.7], [3, accuracy]);
      results.runs.push(toCommandRun(command, { val, metrics: { "val/acc": val } }));
    }
  }
  return results;
}
