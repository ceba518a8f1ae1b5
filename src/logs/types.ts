import type { Run, Series } from "../core/results";

/** Training loss, held-out loss, or a loss whose name does not say which. */
export type LossKind = "train" | "val" | "unknown";

/** What a log's steps count. `entry` counts its logged training losses; `final` logs have no steps. */
export type Axis = "step" | "epoch" | "entry" | "final";

export interface LogSeries extends Series {
  /** `METRIC`, or `RUN - METRIC` in a file that names its runs. */
  name: string;
  metric: string;
  kind: LossKind;
}

/** One run of a log. The optional fields are there when the log records them. */
export interface LogRun extends Partial<Pick<Run, "arm" | "role" | "pairKey" | "divergence" | "record">> {
  /** Null when the file is one run and does not name it. */
  name: string | null;
  series: LogSeries[];
  lr: Series;
}

/** What a format's reader makes of a file. */
export interface Reading {
  format: string;
  axis: Axis;
  runs: LogRun[];
}

export interface Log extends Reading {
  file: string;
  /** Every loss series. Final losses are gathered by metric, with the run's number as the step. */
  series: LogSeries[];
  /** All that was skipped, mended or assumed in reading. */
  notes: string[];
}

/** A file being read. Readers add to `notes`. */
export interface Source {
  file: string;
  text: string;
  notes: string[];
  /** A column to read although its name is not that of a loss. */
  metric?: string;
}
