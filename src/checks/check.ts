import type { Search, Trial } from "../core/plan";
import type { Results, Run, VerdictSeen } from "../core/results";
import type { Measurement } from "../stats/measure";
import type { Sides } from "../stats/sides";
import { list } from "../stats/words/numbers";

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
  cure?: string;
  /** The figure that would only mislead. Without a gap there is no interval either. */
  hides?: "gap" | "interval";
}

/** A check is a generator of these. */
export type Findings = Generator<Finding>;

export const labels = (runs: Run[]): string => list(runs.map(({ label }) => label));
