import type { Results } from "../../core/results";
import { parseSettings } from "../../design/settings/parse";
import { listTasks } from "../../design/tasks";
import { toRun } from "../../store/load";
import { syntheticResults } from "../../store/testing/synthetic";
import { syntheticProbe, syntheticRun } from "../../store/testing/synthetic-records";
import type { ValueFor } from "../../workloads/input";
import { sweep } from "./studies";

/** A preset's real plan, with a made-up result for each task. Arms with a linear variance diverge. */
export function presetResults(preset: string): Results {
  const base = syntheticResults({ arms: [], probes: false });
  const valueFor: ValueFor = ({ section }) => (section === "corpus" ? base.plan.corpus : undefined) as never;
  const { plan } = listTasks({ ...parseSettings({ extends: preset }, preset), name: preset }, valueFor, 1);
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
