import { NUMERICS } from "../../core/plan";
import type { Results } from "../../core/results";
import { openStudy } from "../../design/open";
import { planStudy } from "../../design/planning";
import { requireRunnable } from "../../design/study";
import { toRun } from "../../store/load";
import { syntheticResults } from "../../store/testing/synthetic";
import { syntheticProbe, syntheticRun } from "../../store/testing/synthetic-records";
import { sweep } from "./studies";

/** A preset's real plan, with a made-up result for each task. Arms with a linear variance diverge. */
export function presetResults(preset: string): Results {
  const base = syntheticResults({ arms: [], probes: false });
  const inputs = {
    numerics: NUMERICS.pretraining,
    corpus: base.plan.corpus,
    shardFiles: null,
    sources: new Map(),
  };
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
