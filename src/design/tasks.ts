import { InputError } from "../core/errors";
import { type IdentityContext, identify } from "../core/identity";
import type { Arm, ModelSpec, RunTask, Task } from "../core/plan";
import { DEFAULT_RECIPE } from "../core/recipe";
import { type Draft, labelTask, SEED_LIMIT } from "../core/tasks";
import { BUILT_IN_OPTIMIZERS } from "./optimizers";
import { type LocateSource, type ResolvedArm, resolveArms, resolveSource } from "./settings/arms";
import { suggest } from "./settings/problems";
import type { Settings } from "./settings/schema";

const MAX_RUNS = 10_000;
const IMAGE_SIDE = 224;

type RunDraft = Extract<Draft, { kind: "run" }>;

function draftRuns(arm: ResolvedArm, model: ModelSpec, dataSeed: number | null): RunDraft[] {
  const { name, optimizer, recipe } = arm;
  const seeded = arm.seeds.map((seed, index): RunDraft => {
    const seeds = { initSeed: seed, dataSeed: dataSeed ?? seed, repeat: 0 };
    const timeBudgetS = arm.timeBudgetsS[index] ?? null;
    return { kind: "run", arm: name, role: "seed", ...seeds, model, optimizer, recipe, timeBudgetS };
  });
  const likeFirst = (count: number, change: (n: number) => Partial<RunTask>) =>
    Array.from({ length: count }, (_, index) => ({ ...seeded[0], ...change(index + 1) }) as RunDraft);
  return [
    ...seeded,
    ...likeFirst(arm.repeats, (n) => ({ role: "repeat", repeat: n })),
    ...likeFirst(arm.weightsOnly, (n) => ({ role: "weights", initSeed: SEED_LIMIT + n })),
  ];
}

function draftProbes(settings: Settings, arms: ResolvedArm[], studyModel: ModelSpec): Draft[] {
  const recipe = { ...DEFAULT_RECIPE, ...settings.recipe };
  const optimizers = new Map([
    ...BUILT_IN_OPTIMIZERS,
    ...arms.map((arm) => [arm.name, arm.optimizer] as const),
  ]);
  const ownProbes: Settings["probes"] = arms
    .filter((arm) => arm.probe)
    .map((arm) => ({ variants: [arm.name], batch: arm.recipe.batch, context: arm.recipe.context }));
  return [...settings.probes, ...ownProbes].flatMap((sweep, index) =>
    (sweep.models ?? [studyModel]).flatMap((model) =>
      sweep.variants.map((variant): Draft => {
        const { batch = recipe.batch, fullPrecisionHead = false } = sweep;
        const optimizer = optimizers.get(variant);
        if (!optimizer) {
          const hint = suggest(variant, [...optimizers.keys()]);
          throw new InputError(`probes[${index}].variants: "${variant}" is no arm or built-in name. ${hint}`);
        }
        if (fullPrecisionHead && model !== "resnet50") {
          throw new InputError(`probes[${index}].fullPrecisionHead: only resnet50 has one. Remove it.`);
        }
        const context = model === "resnet50" ? IMAGE_SIDE : (sweep.context ?? recipe.context);
        const timeoutS = settings.probeTimeoutS;
        return { kind: "probe", variant, model, optimizer, batch, context, fullPrecisionHead, timeoutS };
      }),
    ),
  );
}

/** A file stem from the user's text. It cannot be a path, an option or a spreadsheet formula. */
function nameTask(task: Draft, id: string): string {
  const safe = labelTask(task).replace(/[^\w-]+/g, "_");
  return `${safe.slice(-60).replace(/^[-_]+/, "")}-${id}`;
}

function inOrder(runs: RunDraft[], order: string[]): RunDraft[] {
  const byLabel = new Map(runs.map((run) => [labelTask(run), run]));
  const first = order.map((label) => {
    const run = byLabel.get(label);
    if (run) return run;
    throw new InputError(
      `order: the study has no run "${label}". List runs as ARM_sSEED, or set "order": [].`,
    );
  });
  return [...new Set([...first, ...runs])];
}

/** Every task of a study, in the order to run them. Two probes that measure the same thing become one. */
export function listTasks(
  settings: Settings,
  locate: LocateSource,
  context: IdentityContext,
): { arms: Arm[]; tasks: Task[] } {
  const arms = resolveArms(settings, locate);
  const count = arms.reduce((sum, arm) => sum + arm.seeds.length + arm.repeats + arm.weightsOnly, 0);
  if (count > MAX_RUNS) {
    throw new InputError(`${count} runs are over the limit of ${MAX_RUNS}. Use fewer seeds or arms.`);
  }
  const model = typeof settings.model === "string" ? settings.model : resolveSource(settings.model, locate);
  const runs = arms.flatMap((arm) => draftRuns(arm, model, settings.dataSeed));
  const split: Draft[] = settings.splitError
    ? [{ kind: "split-error", timeoutS: settings.probeTimeoutS }]
    : [];
  const tasks = new Map<string, Task>();
  for (const draft of [...draftProbes(settings, arms, model), ...split, ...inOrder(runs, settings.order)]) {
    const id = identify(draft, context);
    const twin = tasks.get(id);
    if (twin?.kind === "run" && draft.kind === "run") {
      throw new InputError(
        `arms "${twin.arm}" and "${draft.arm}" are the same set-up on the same seed. Remove one, or give it other seeds.`,
      );
    }
    if (!twin) tasks.set(id, { id, name: nameTask(draft, id), ...draft });
  }
  return { arms: arms.map(({ name, reference }) => ({ name, reference })), tasks: [...tasks.values()] };
}

/** Throws an InputError if the settings contradict each other. Reads no file. */
export function checkDesign(settings: Settings): void {
  listTasks(settings, (file) => ({ file, sha256: file }), {
    numerics: 0,
    corpus: null,
    flashoptimCommit: null,
  });
}
