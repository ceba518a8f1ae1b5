/** Whether a program's output ends in a fatal error. */

import { about } from "../names";
import { fieldsIn } from "./fields";
import { BAR } from "./formats";

const LINES_SEARCHED = 3000;
const TRACEBACK = /Traceback \(most recent call last\):$/;
const EXCEPTION = /^[\w.]*(Error|Exception|Interrupt)\b/;
const FATAL =
  /CUDA (out of memory|error)|^Killed$|\d Killed\b|Segmentation fault|\(core dumped\)|oom[-_]kill|\*\*\* .*CANCELLED AT/;

/** The first fatal error that no metric follows, as printed. */
export function crashIn(text: string): string | undefined {
  let crash: string | undefined;
  let previous = "";
  for (const printed of text.split("\n").slice(-LINES_SEARCHED)) {
    const line = printed.slice(0, 300).replace(/^\[\w+\]: ?|\s+$/g, "");
    // Python goes on after an error in a destructor or an exit handler.
    if (TRACEBACK.test(line) && !previous.startsWith("Exception ignored")) crash ??= line;
    else if (crash && EXCEPTION.test(line)) crash = TRACEBACK.test(crash) ? line : crash;
    else if (FATAL.test(line) && !/warn/i.test(line)) crash ??= line;
    else if (crash && isMeasurement(line, TRACEBACK.test(crash))) crash = undefined;
    previous = line;
  }
  return crash;
}

/** A traceback quotes code, and a dying program still closes its progress bar and prints W&B's summary. */
const isMeasurement = (line: string, inTraceback: boolean) =>
  !(inTraceback && /^\s/.test(line)) &&
  !line.startsWith("wandb:") &&
  !BAR.test(line) &&
  fieldsIn(line).some(({ name }) => about(name).isMetric);
