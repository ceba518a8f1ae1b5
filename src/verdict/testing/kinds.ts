/** Made-up studies whose truth is known: honest ones, which are no worse, and spoiled ones, which earn no yes. */

import type { SettingsInput } from "../../design/settings/schema";

/** One run to make up. Both noises are standard normal. */
export interface Draw {
  isCandidate: boolean;
  seed: number;
  /** The same in both arms. */
  ofSeed: number;
  noise(): number;
}

export interface Kind {
  name: string;
  /** What the run prints. */
  log(draw: Draw): string[];
  /** Default: five runs a side. */
  runs?: [reference: number, candidate: number];
  /** For `compare`. */
  args?: string[];
  /** With these, the logs are printed by a script under `run`, once for each entry. A line `exit 1` fails a first try. */
  studies?: SettingsInput[];
}

interface Shape {
  gap?: number;
  /** Evaluations, of 100 steps each. */
  length?: number;
  name?: string;
  /** Turns the loss, which ends near 3, into what is logged. */
  as?(loss: number, index: number): number;
}

/** Seeds differ by 0.01, of which pairing leaves 0.002. */
function curve({ isCandidate, ofSeed, noise }: Draw, shape: Shape = {}): string[] {
  const { gap = 0, length = 20, name = "val_loss", as = (loss) => loss } = shape;
  const level = 3 + 0.01 * ofSeed + 0.001 * noise() + (isCandidate ? gap : 0);
  return Array.from({ length }, (_, index) => {
    const value = as(level + 2 * 0.5 ** index + 0.001 * noise(), index);
    return `step ${100 * (index + 1)} ${name} ${value.toPrecision(7)}`;
  });
}

const training = (draw: Draw, shape: Shape = {}): string[] =>
  Array.from({ length: 200 }, (_, index) => {
    const loss = 3 + 2 * 0.9 ** index + 0.01 * (draw.ofSeed + draw.noise());
    const value = shape.as?.(loss, index) ?? loss + (draw.isCandidate ? (shape.gap ?? 0) : 0);
    return `step ${10 * (index + 1)} ${shape.name ?? "train_loss"} ${value.toFixed(4)}`;
  });

const byStep = (...logs: string[][]): string[] =>
  logs.flat().sort((a, b) => Number(a.split(" ")[1]) - Number(b.split(" ")[1]));

const accuracy = (loss: number): number => 0.9 - 0.35 * (loss - 3);
const TRACEBACK = [
  "Traceback (most recent call last):",
  '  File "train.py", line 9',
  "RuntimeError: CUDA error",
];
const isBad = ({ isCandidate, seed }: Draw, ...seeds: number[]): boolean =>
  isCandidate && seeds.includes(seed);
const stopsEarly = (draw: Draw): string[] =>
  curve(draw, { length: 14 + ((3 * draw.seed + Number(draw.isCandidate)) % 7) });
const twoMetrics = (gap: number) => (draw: Draw) =>
  byStep(curve(draw), curve(draw, { gap, name: "val_acc", as: accuracy }));
const METRICS = { metrics: [{ name: "val_loss" }, { name: "val_acc" }] };

/** The candidate differs by rounding alone, which grows as it does on a GPU. */
function ignored({ ofSeed, noise }: Draw): string[] {
  const drift = 0.002 * noise();
  return Array.from({ length: 20 }, (_, index) => {
    const loss = 3 + 0.01 * ofSeed + 2 * 0.5 ** index + 2e-5 * noise() + drift * (index / 19) ** 2;
    return `step ${100 * (index + 1)} val_loss ${loss.toFixed(6)}`;
  });
}

/** One run's first try fails before any evaluation. */
const failsOnce = (as?: Shape["as"]) => (draw: Draw) => [
  ...(isBad(draw, 1) ? [...training(draw, { as }), "exit 1"] : []),
  ...curve(draw),
];

const fromStepOne = (log: Kind["log"]) => (draw: Draw) => [
  `step 1 val_loss ${(9 + 0.01 * draw.ofSeed).toFixed(6)}`,
  ...log(draw),
];

export const HONEST: Kind[] = [
  { name: "equal", log: curve },
  { name: "equal, logged from step 1", log: fromStepOne(curve) },
  { name: "better", log: (draw) => curve(draw, { gap: -0.1 }) },
  { name: "worse by a fifth of the margin", log: (draw) => curve(draw, { gap: 0.002 }) },
  { name: "three seeds", log: curve, runs: [3, 3] },
  { name: "twenty seeds", log: curve, runs: [20, 20] },
  { name: "an accuracy", log: (draw) => curve(draw, { name: "val_acc", as: accuracy }) },
  {
    name: "an accuracy in percent, 0.05 points lower",
    log: (draw) => curve(draw, { gap: 0.0015, name: "val_acc", as: (loss) => 100 * accuracy(loss) }),
  },
  { name: "a small MSE", log: (draw) => curve(draw, { name: "val_mse", as: (loss) => loss / 1e4 }) },
  { name: "training loss alone", log: training },
  {
    name: "a reward, beside a value loss that rises",
    log: (draw) =>
      byStep(
        curve(draw, { name: "reward", as: (loss) => 500 - 100 * loss + 2 * draw.noise() }),
        training(draw, { name: "value_loss", as: (_, index) => 1 + index / 10 }),
      ),
    args: ["--metric", "reward", "--margin", "10"],
  },
  {
    name: "a noisy reward that is far higher, on three seeds",
    log: (draw) => {
      const top = (draw.isCandidate ? 300 : 100) + 20 * draw.noise();
      return curve(draw, { name: "reward", as: (loss) => (top * (5 - loss)) / 2 });
    },
    runs: [3, 3],
    args: ["--metric", "reward"],
  },
  {
    name: "a spike that recovers",
    log: (draw) =>
      byStep(
        curve(draw),
        training(draw, { as: (loss, at) => (isBad(draw, 1) && at > 99 && at < 104 ? 9 : loss) }),
      ),
  },
  { name: "both sides overfit", log: (draw) => curve(draw, { as: (loss, index) => loss + index / 50 }) },
  { name: "both sides stop early", log: stopsEarly },
  {
    name: "a longer candidate, equal throughout",
    log: (draw) => curve(draw, { length: draw.isCandidate ? 30 : 20 }),
  },
  {
    name: "one reference run crashed",
    log: (draw) =>
      !draw.isCandidate && draw.seed === 2 ? [...curve(draw, { length: 6 }), ...TRACEBACK] : curve(draw),
  },
  {
    name: "a run that says that it stops early",
    log: (draw) => (isBad(draw, 1) ? [...curve(draw, { length: 16 }), "Early stopping"] : curve(draw)),
  },
  { name: "one run that is clearly better", log: (draw) => curve(draw, { gap: -0.1 }), runs: [5, 1] },
  { name: "a study", log: curve, studies: [{}] },
  { name: "a study whose script stops early", log: stopsEarly, studies: [{}] },
  { name: "a study that stops when decided", log: curve, studies: [{ seeds: { until: "decided", max: 5 } }] },
  { name: "a study with a failure that a retry mends", log: failsOnce(), studies: [{}, {}] },
  { name: "a study of two metrics", log: twoMetrics(0), studies: [METRICS] },
];

/** Their logs look healthy, so only the test's level holds a false yes back. */
export const UNSEEN: Kind[] = [
  { name: "worse by the margin", log: (draw) => curve(draw, { gap: 0.01 }) },
  { name: "one run, worse by the margin", log: (draw) => curve(draw, { gap: 0.01 }), runs: [5, 1] },
  {
    name: "seeds added twice, worse by the margin",
    log: (draw) => curve(draw, { gap: 0.01 }),
    studies: [{ seeds: 3 }, { seeds: 4 }, { seeds: 5 }],
  },
  {
    name: "one run in five fails by 0.1",
    log: (draw) => curve(draw, { gap: draw.noise() > 0.8416 ? 0.1 : 0 }),
  },
];

export const SPOILED: Kind[] = [
  { name: "worse by twice the margin", log: (draw) => curve(draw, { gap: 0.02 }) },
  { name: "one run, far worse", log: (draw) => curve(draw, { gap: 0.12 }), runs: [5, 1] },
  {
    name: "an MSE 16% worse",
    log: (draw) => curve(draw, { gap: 0.48, name: "val_mse", as: (loss) => loss / 60 }),
  },
  {
    name: "three runs crashed",
    log: (draw) => (isBad(draw, 2, 3, 4) ? [...curve(draw, { length: 6 }), ...TRACEBACK] : curve(draw)),
  },
  {
    name: "all runs crashed at one step",
    log: (draw) => (draw.isCandidate ? [...curve(draw, { length: 15 }), ...TRACEBACK] : curve(draw)),
  },
  {
    name: "a run ends in NaN",
    log: (draw) => [...curve(draw), ...(isBad(draw, 0) ? ["step 2100 val_loss nan"] : [])],
  },
  {
    name: "all runs give up on a NaN at one step",
    log: (draw) =>
      draw.isCandidate ? [...curve(draw, { length: 15 }), "Loss is nan, stopping training"] : curve(draw),
  },
  { name: "a run was killed in silence", log: (draw) => curve(draw, { length: isBad(draw, 3) ? 15 : 20 }) },
  {
    name: "a stalled run among forty",
    log: (draw) => curve(draw, { gap: isBad(draw, 7) ? 0.1 : 0 }),
    runs: [40, 40],
  },
  {
    name: "neither side learned",
    log: (draw) => curve(draw, { name: "val_acc", as: () => 0.1 + 0.002 * draw.noise() }),
  },
  {
    name: "a dead reference",
    log: (draw) => curve(draw, { as: (loss) => (draw.isCandidate ? loss : 5 + 0.002 * draw.noise()) }),
  },
  {
    name: "worse, but most of the reference stalled",
    log: (draw) => curve(draw, { gap: 0.1, as: (loss) => loss + Number(!draw.isCandidate && draw.seed > 2) }),
    runs: [10, 10],
  },
  {
    name: "worse, but the whole reference crashed early",
    log: (draw) =>
      draw.isCandidate ? curve(draw, { gap: 0.1 }) : [...curve(draw, { length: 3 }), ...TRACEBACK],
    args: ["--at", "end"],
  },
  {
    name: "worse on the seeds that have no partner",
    log: (draw) => curve(draw, { gap: draw.seed > 2 ? 0.09 : 0 }),
    runs: [3, 8],
  },
  {
    name: "a dead reference, in a race to a target",
    log: (draw) => curve(draw, { as: (loss) => (draw.isCandidate ? loss : 5 + 0.002 * draw.noise()) }),
    args: ["--target", "3.1"],
  },
  {
    name: "worse, and one log lacks validation",
    log: (draw) => byStep(isBad(draw, 4) ? [] : curve(draw, { gap: 0.5 }), training(draw, { gap: -0.1 })),
  },
  {
    name: "ahead at a common step, worse at its end",
    log: (draw) =>
      curve(draw, { gap: -0.1, length: draw.isCandidate ? 10 : 20, as: (loss, index) => loss - index / 50 }),
  },
  { name: "a score that fell", log: (draw) => curve(draw, { gap: 1, name: "val_score", as: accuracy }) },
  {
    name: "a score that fell, in the group `loss`",
    log: (draw) => curve(draw, { gap: 1, name: "loss/score", as: accuracy }),
    args: ["--metric", "loss/score"],
  },
  {
    name: "files on both sides",
    log: (draw) => curve(draw, { gap: 0.012 }),
    args: ["--ref", "candidate-0.log"],
  },
  { name: "an ignored seed", log: (draw) => curve({ ...draw, ofSeed: 0, noise: () => 0 }, { gap: 0.005 }) },
  { name: "an ignored option", log: ignored },
  { name: "an ignored option, logged from step 1", log: fromStepOne(ignored) },
  { name: "a study with an ignored option", log: ignored, studies: [{}] },
  {
    name: "a study whose script gives up and exits with 0",
    log: (draw) => curve(draw, { length: isBad(draw, 1, 2, 3, 4) ? 14 : 20 }),
    studies: [{}],
  },
  {
    name: "a study with a NaN that a retry avoids",
    log: (draw) => [...(isBad(draw, 1) ? ["step 100 val_loss nan", "exit 1"] : []), ...curve(draw)],
    studies: [{}, {}],
  },
  {
    name: "a study with a finite blow-up that a retry avoids",
    log: failsOnce((loss, index) => (index > 150 ? 40 : loss)),
    studies: [{}, {}],
  },
  { name: "a study whose second metric is worse", log: twoMetrics(0.1), studies: [METRICS] },
];
