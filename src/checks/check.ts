import type { CheckCode } from "../core/checks";
import type { Search, Trial } from "../core/plan";
import type { Results, Run, VerdictSeen } from "../core/results";
import type { Block } from "../stats/decision";
import type { Measurement } from "../stats/measure";
import type { Sides } from "../stats/types";
import { list, type Sentence } from "../stats/words/numbers";

/** An earlier look at two arms' verdict. One on wholly other seeds is `apart`; one whose seeds are gone, `dropped`. */
export interface Look extends Pick<VerdictSeen, "metric" | "margin"> {
  day: string;
  verdict: string;
  apart: boolean;
  dropped: boolean;
}

/** What a check looks at: two sides' runs, and what was measured of them. */
export interface Sample extends Measurement {
  names: Sides<string>;
  /** All finished runs of the two arms, of any role, counted or not. */
  finished: Sides<Run[]>;
  /** The candidate's runs after the point at which its study stopped. */
  past: Run[];
  /** The study at one scale and metric, and what it holds for these arms. Null and none for runs from elsewhere. */
  study: Results | null;
  trials: Sides<Trial[]>;
  searches: (Search & { arm: string })[];
  looks: Look[];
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
  /** For the findings that are a cause alone. */
  cure?: string;
  /** `earlier` are the checks before it that found something. */
  find(sample: Sample, earlier: CheckCode[]): (Finding | Sentence)[];
}

export const labels = (runs: Run[]): string => list(runs.map(({ label }) => label));
