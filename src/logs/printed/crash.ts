/** Whether a program's output ends in a fatal error, or in word that training is no longer finite. */

import { about } from "../names";
import { fieldsIn } from "./fields";
import { BAR } from "./formats";

const LINES_SEARCHED = 3000;
const TRACEBACK = /Traceback \(most recent call last\):$/;
const EXCEPTION = /^[\w.]*(Error|Exception|Interrupt)\b/;
const FATAL =
  /CUDA (out of memory|error)|^Killed$|\d Killed\b|Segmentation fault|\(core dumped\)|oom[-_]kill|\*\*\* .*CANCELLED AT/;

const NOT_FINITE =
  /\b(loss|gradients?|grad.norm)\W+((is|are|became|was) )?-?(nan|inf|infinite|not finite|non-?finite)\b|\b(nan|inf|non-?finite)( \w+){0,3} (loss|grad)|(?<!not )\bdiverged\b(?!\W*(false|no|0))/i;
/** A gradient scaler skips a step and goes on. */
const HARMLESS = /warn|overflow|skip|scal(e|ing)/i;
const COUNTED = /(step|iter\w*|epoch|update)s?\W{1,4}\d|\d ?\/ ?\d|^\W*\d+\]?[\s|,]/i;

/** A value beside its step is a point of its series, unless the line says that the run stops there. */
const saysDiverged = (line: string) =>
  NOT_FINITE.test(line) &&
  !HARMLESS.test(line) &&
  (/stop|abort|exit/i.test(line) || !(COUNTED.test(line) && isMeasurement(line)));

/** The first fatal error that no metric follows, as printed. */
export function crashIn(text: string): string | undefined {
  let crash: string | undefined;
  let previous = "";
  for (const printed of text.split("\n").slice(-LINES_SEARCHED)) {
    const line = printed.slice(0, 300).replace(/^\[\w+\]: ?|\s+$/g, "");
    // Python goes on after an error in a destructor or an exit handler.
    if (TRACEBACK.test(line) && !previous.startsWith("Exception ignored")) crash ??= line;
    else if (crash && EXCEPTION.test(line)) crash = TRACEBACK.test(crash) ? line : crash;
    // A traceback quotes code.
    else if (/^\s/.test(line) && TRACEBACK.test(crash ?? "")) continue;
    else if ((FATAL.test(line) && !/warn/i.test(line)) || saysDiverged(line)) crash ??= line;
    else if (crash && isMeasurement(line)) crash = undefined;
    previous = line;
  }
  return crash;
}

/** A dying program still closes its progress bar and prints W&B's summary. */
const isMeasurement = (line: string) =>
  !line.startsWith("wandb:") && !BAR.test(line) && fieldsIn(line).some(({ name }) => about(name).isMetric);
