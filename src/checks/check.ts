import type { CheckCode } from "../core/checks";
import type { Trial } from "../core/plan";
import type { Results, Run } from "../core/results";
import type { Block } from "../stats/decision";
import type { Measurement } from "../stats/measure";
import type { Sides } from "../stats/types";
import { list } from "../stats/words/numbers";

/** What a check looks at: two sides' runs, and what was measured of them. */
export interface Sample extends Measurement {
  names: Sides<string>;
  /** All finished runs of the two arms, of any role, counted or not. */
  finished: Sides<Run[]>;
  /** The candidate's runs after the point at which its study stopped. */
  past: Run[];
  /** The study at one scale and metric, and its trials for these arms. Null and none for runs from elsewhere. */
  study: Results | null;
  trials: Sides<Trial[]>;
  /** What was unclear in how logs were given. */
  notes: string[];
}

/** Both in whole sentences. */
export interface Finding {
  cause: string;
  cure: string;
  /** The figure that would only mislead. Without a gap there is no interval either. */
  hides?: "gap" | "interval";
}

export interface Check {
  code: CheckCode;
  /** Null for a check that only informs. */
  blocks: Block | null;
  /** More seeds cannot lift it, so a study that stops early does not go on for them. */
  lasts?: true;
  find(sample: Sample): (Finding | false | "" | null | undefined)[];
}

export const labels = (runs: Run[]): string => list(runs.map(({ label }) => label));
