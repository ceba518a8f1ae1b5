/** Whether a program's output ends in a fatal error, in word that training is no longer finite, or in early stopping. */

import type { Run } from "../../core/results";
import { about } from "../names";
import { BAR, fieldsIn } from "./fields";

const LINES_SEARCHED = 3000;
/** As Python, rich and IPython print it. */
const TRACEBACK = /Traceback \(most recent call last\)(:| [─╮-]+)?$/;
const EXCEPTION = /^[\w.]*(Error|Exception|Interrupt)\b/;
const FATAL =
  /^FloatingPointError|CUDA (out of memory|error)|^(Killed|Terminated)$|\d (Killed|Terminated)\b|Segmentation fault|\(core dumped\)|oom[-_]kill|\*\*\* .*CANCELLED AT/;

const BAD_LOSS = /loss\W+((is|became|was) )?-?(nan|inf|infinite|not finite|non-?finite)\b/i;
const NOT_FINITE =
  /\b(gradients?|grad.norm)\W+((is|are|became|was) )?-?(nan|inf|infinite|not finite|non-?finite)\b|\b(nan|inf|non-?finite)( \w+){0,3} (loss|grad)|\bdiverged\b/i;
const GIVES_UP =
  /^(?=.*\b(nans?|no[nt].?finite|invalid loss|diverg\w+|explod\w+)\b).*\b(stop|abort|exit|terminat)/i;
/** A gradient scaler skips a step and goes on, and a summary may count none. */
const HARMLESS =
  /warn|overflow|skip|scal(e|ing)|\bbest|\b(no|not|without|0) (nan|inf|non|diverg)|[:=] ?(false|no|0)\.?$/i;
const COUNTED = /(step|iter\w*|epoch|update)s?\W{1,4}\d|\d ?\/ ?\d|^\W*\d+\]?[\s|,]/i;
const EARLY_STOP =
  /early.?stop(ping|ped)?\b(?!\W*(counter|patience|false|true|none|\d))|signaling trainer to stop/i;
/** Without a step beside them, this many values show that training went on. */
const LINES_TO_RECOVER = 3;

export type Ending = Pick<Run, "crash" | "stoppedEarly">;

/** A `crash` is the first fatal line after which training does not go on, as printed. */
export function endingOf(text: string): Ending {
  let ending: Ending = {};
  let [previous, valuesSince, fillsWithNan] = ["", 0, false];
  for (const printed of text.split("\n").slice(-LINES_SEARCHED)) {
    const line = printed.slice(0, 300).replace(/^\[\w+\]: ?|\s+$/g, "");
    const isValue = isMeasurement(line);
    const isPoint = isValue && COUNTED.test(line);
    const isBad = (BAD_LOSS.test(line) && !(isPoint && fillsWithNan)) || (NOT_FINITE.test(line) && !isPoint);
    const isFatal = (FATAL.test(line) && !/warn/i.test(line)) || GIVES_UP.test(line);
    const inTraceback = TRACEBACK.test(ending.crash ?? "");
    // Python goes on after an error in a destructor or an exit handler.
    if (TRACEBACK.test(line) && !previous.startsWith("Exception ignored")) ending.crash ??= line;
    else if (inTraceback && EXCEPTION.test(line)) ending.crash = line;
    // A traceback quotes code.
    else if (inTraceback && /^[\s│-]/.test(line)) continue;
    else if (isFatal || (isBad && !HARMLESS.test(line))) ending.crash ??= line;
    else if (EARLY_STOP.test(line)) ending.stoppedEarly = true;
    else if (isValue && !/\b(best|final)/i.test(line) && (isPoint || ++valuesSince >= LINES_TO_RECOVER)) {
      // A script that comes back from NaN prints it between its evaluations.
      fillsWithNan ||= BAD_LOSS.test(ending.crash ?? "") && COUNTED.test(ending.crash ?? "");
      [ending, valuesSince] = [{}, 0];
    }
    previous = line;
  }
  return ending;
}

/** A dying program still closes its progress bar and prints W&B's summary. */
const isMeasurement = (line: string) =>
  !line.startsWith("wandb:") && !BAR.test(line) && fieldsIn(line).some(({ name }) => about(name).isMetric);
