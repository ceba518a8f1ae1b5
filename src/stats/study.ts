import type { RunTask } from "../core/plan";
import type { Results, Run } from "../core/results";
import { seedTasks } from "../core/tasks";
import { divergenceOf } from "./divergence";
import { bothSides, mapSides } from "./entries";
import { poolRuns } from "./guards/environments";
import { warnOfChanges } from "./guards/history";
import { warnOfDivergedRepeats, warnOfMissing, warnOfMissingImports } from "./guards/missing";
import { warnOfRepeatedData, warnOfSettings, warnOfWeights } from "./guards/settings";
import { warnOfStorage } from "./guards/storage";
import { warnOfTwins } from "./guards/twins";
import { type Findings, judge } from "./judge";
import { lastStep, valueAt } from "./series";
import { holm } from "./t-test";
import type { Comparison, Sides, Warning } from "./types";
import { putIntoWords } from "./words/verdict";

/** Each candidate arm of a study judged against its reference, in the study's order. */
export function compareStudy(results: Results): Comparison[] {
  const all = results.plan.arms.flatMap(({ name, reference }) =>
    reference === null ? [] : (compareArms(results, { reference, candidate: name }) ?? []),
  );
  const several = all.filter(({ p }) => p !== null).length > 1;
  const adjusted = several ? holm(all.map(({ p }) => p)) : [];
  return all.map((findings, index) => putIntoWords({ ...findings, pHolm: adjusted[index] ?? null }));
}

/** Null when the study plans no runs of these arms, as one of probes alone does. */
function compareArms(results: Results, names: Sides<string>): Findings | null {
  const { plan } = results;
  const tasks = mapSides(names, (arm) => seedTasks(plan, arm));
  const done = mapSides(names, (arm) => results.runs.filter((run) => run.arm === arm));
  if (bothSides(tasks).length + bothSides(done).length === 0) return null;

  const plannedStep = plannedStepOf(bothSides(tasks), bothSides(done));
  const short = bothSides(done).filter((run) => plannedStep !== undefined && endsShort(run, plannedStep));
  const complete = mapSides(done, (side) => side.filter((run) => !short.includes(run)));
  const { runs, comparable, warnings: unpooled } = poolRuns(complete, plan.poolEnvironments);
  const findings = judge(runs, { names, margin: plan.margin, plannedStep, comparable });

  const plannedIds = mapSides(tasks, (side) => side.map(({ id }) => id));
  const changes = warnOfChanges(results.history, plannedIds, plan.margin);
  const warnings = [
    ...warnOfMissing(results, bothSides(tasks), short),
    ...warnOfMissingImports(results, names),
    ...warnOfDivergedRepeats(bothSides(done)),
    ...changes,
    ...warnOfStorage(names.candidate, done.candidate),
    ...warnOfStorage(names.reference, done.reference),
    ...warnOfTwins(done.candidate, rivalRuns(results, names)),
    ...unpooled,
    ...warnOfDesign(results, tasks, findings.step),
    ...warnOfWeights(findings.pairs, runs),
    ...findings.warnings,
  ];
  return { ...findings, exploratory: changes.length > 0, warnings };
}

/** The step that all these runs are to reach; none if they have a time budget or differ in it. */
function plannedStepOf(tasks: RunTask[], runs: Run[]): number | undefined {
  const steps = new Set([
    ...tasks.map(({ timeBudgetS, recipe }) => (timeBudgetS === null ? recipe.steps : null)),
    ...runs.map(({ plannedSteps }) => plannedSteps),
  ]);
  return steps.size === 1 ? ([...steps][0] ?? undefined) : undefined;
}

function endsShort(run: Run, step: number): boolean {
  return divergenceOf(run) === null && (lastStep(run) < step || valueAt(run.val, step) === null);
}

/** The reference's runs and those of earlier arms, so that two look-alike arms are reported once. */
function rivalRuns({ plan, runs }: Results, names: Sides<string>): Run[] {
  const arms = plan.arms.map(({ name }) => name);
  const rivals = new Set([names.reference, ...arms.slice(0, arms.indexOf(names.candidate))]);
  return runs.filter(({ arm }) => rivals.has(arm));
}

function warnOfDesign({ plan }: Results, tasks: Sides<RunTask[]>, step: number | null): Warning[] {
  const [[reference], [candidate]] = [tasks.reference, tasks.candidate];
  if (!reference || !candidate) return [];
  const repeated = [candidate, reference].flatMap((task) => warnOfRepeatedData(task, step ?? 0, plan.corpus));
  return [...warnOfSettings({ reference, candidate }), ...repeated.slice(0, 1)];
}
