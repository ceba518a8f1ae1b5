import { toRun } from "../../results/load";
import { syntheticResults } from "../../results/testing/synthetic";
import { syntheticProbe, syntheticRun } from "../../results/testing/synthetic-records";
import type { Results } from "../../results/types";
import { openStudy } from "../../study/open";
import { NUMERICS } from "../../study/plan";
import { planStudy } from "../../study/planning";
import { requireRunnable } from "../../study/study";
import { sweep } from "./studies";

/** A preset's real plan, with a made-up result for each task. Arms with a linear variance diverge. */
export function presetResults(preset: string): Results {
  const base = syntheticResults({ arms: [], probes: false });
  const inputs = { numerics: NUMERICS, corpus: base.plan.corpus, shardFiles: null, sources: new Map() };
  const { plan } = planStudy(requireRunnable(openStudy(preset)), inputs);
  const runs = plan.tasks.flatMap((task) => {
    if (task.kind !== "run") return [];
    const unstable = task.optimizer.kind === "flash" && task.optimizer.variance === "linear";
    const { record, curves } = syntheticRun(
      task,
      { name: task.arm, divergeAt: unstable ? 200 : undefined },
      1,
    );
    return [toRun(record, curves)];
  });
  const probes = plan.tasks.flatMap((task) => (task.kind === "probe" ? [syntheticProbe(task)] : []));
  return {
    ...base,
    plan,
    runs,
    probes,
    splitError: plan.tasks.some(({ kind }) => kind === "split-error") ? sweep() : null,
  };
}
