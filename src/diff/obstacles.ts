/** Why two recordings cannot be compared from some step on, and so cannot pass. */

import { least, max, min } from "d3-array";
import { list } from "../stats/words/numbers";
import { timeOf } from "./differences";
import { ROUNDING } from "./readings";
import { type Baseline, isTrained, type Recording, sketches, unmatched } from "./recording";

const FIRST_UPDATE = timeOf({ step: 1, part: "update" });
/** A call that only reads the norm has a limit that the norm does not reach this share of. */
const OUT_OF_REACH = 0.01;

export function firstObstacle({ reference, nudged }: Baseline, candidate: Recording) {
  const end = reference.steps + 1;
  const gradients = reference.tensors.map((tensor) => sketches(tensor.gradients).slice(0, reference.steps));
  const repeats = reference.tensors.every(({ weights, role }, at) => {
    const nudge = ROUNDING[reference.precision] * (sketches(weights)[0]?.norm ?? 0);
    return !((nudged[at]?.weights ?? (role === "trained" ? Infinity : 0)) > 16 * nudge);
  });
  const [ours, theirs] = [reference.overflows, candidate.overflows];
  const unshared = [...ours, ...theirs].filter((step) => ours.lastIndexOf(step) !== theirs.lastIndexOf(step));
  const alone = Object.values(unmatched({ reference, candidate })).flat();
  const [clips = [], otherClips = []] = [reference, candidate].map((side) =>
    side.clips.filter(([step, limit]) => step < end && limit !== null),
  );
  const reach = max([...clips, ...otherClips], ([, limit, norm]) => Number(norm) / Number(limit)) ?? 0;
  const broken = min(gradients, (all) => all.findIndex(({ norm }) => !Number.isFinite(norm)) + 1 || null);
  const skipped = min(unshared.filter((step) => step < end));
  const unbuilt = reference.unbuilt ?? [];
  const stepByCause = {
    "the reference starts from other weights each time. Give it a fixed seed": !repeats && 0,
    "the reference's gradient is not finite": broken,
    "the gradient scaler skipped other batches on each side. Lower its init_scale": skipped,
    "some trained tensors have no partner, so only the first gradients could be compared":
      alone.some(isTrained) && FIRST_UPDATE,
    "the optimizer computes several gradients in a step, so the sides cannot be held together":
      (reference.hasSearched || candidate.hasSearched) && FIRST_UPDATE,
    "some tensors that change have no partner": alone.some(({ updates }) => updates) && end,
    "the ranks hold different gradients. They are out of sync, or sharded by other means than FSDP2":
      (reference.ranksDiffer || candidate.ranksDiffer) && end,
    "every gradient is zero": gradients.flat().every(({ norm }) => norm === 0) && end,
    "the sides call clip_grad_norm_ differently, and no gradient reached its limit to show the effect":
      clips.length !== otherClips.length && reach > OUT_OF_REACH && reach <= 1 && end,
    [`the run did not compile the revision's ${list(unbuilt)}, so both sides may have loaded the same binary. Build the revision and --save a golden file, then build the change and run --against it`]:
      unbuilt.length > 0 && end,
  };
  const all = Object.entries(stepByCause);
  const found = all.flatMap(([cause, step]) => (typeof step === "number" ? { step, cause } : []));
  return least(found, ({ step }) => step);
}
