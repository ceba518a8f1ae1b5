/** A straight line fitted to noisy points: all that a new workload takes in TypeScript. `toy.py` is its other half. */

import { z } from "zod";
import { metricNamed, VALIDATION_LOSS } from "../../core/metric";
import { DEFAULT_RECIPE } from "../../core/recipe";
import { TRAINER_KEYS, type TrainerSettings } from "../trainer/settings";
import type { Overlaid } from "../trainer/tasks";
import { trainerWorkload } from "../trainer/workload";
import type { Workload } from "../workload";

const slope = z.number().optional().describe("Of the line to fit.");
type Own = { slope?: number };

const trainer = trainerWorkload({
  defaultRecipe: () => ({ ...DEFAULT_RECIPE, steps: 40, warmup: 0, lr: 0.1, evalEvery: 20, compile: false }),
  model: () => "line",
  options: ({ slope }: Overlaid & Own) => ({ slope }),
});

export const toy = {
  ...trainer,
  name: "toy",
  description: "fitting a line",
  numerics: 1,
  keys: { ...TRAINER_KEYS, study: { ...TRAINER_KEYS.study, slope } },
  metrics: [VALIDATION_LOSS, metricNamed("mae")],
  claims: (settings: TrainerSettings & Own) => settings.slope !== undefined,
  drafter: (settings: TrainerSettings, valueFor) => ({
    ...trainer.drafter(settings, valueFor),
    probes: undefined,
  }),
} satisfies Workload;
