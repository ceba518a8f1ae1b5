import type { Run, Series } from "../core/results";

/** Measured on training data, on validation or test data, or not said. */
export type LossKind = "train" | "val" | "unknown";

/** What a log's steps count. `entry` counts its logged values; `final` logs have no steps. */
export type Axis = "step" | "epoch" | "entry" | "final";

export interface LogSeries extends Series {
  /** `METRIC`, or `RUN - METRIC` in a file that names its runs or has several. */
  name: string;
  metric: string;
  kind: LossKind;
  /** The last step of the rows below its last value, which leave it blank. */
  blankUntil?: number;
}

/** One run of a log. The optional fields are there when the log records them. */
export interface LogRun
  extends Partial<
    Pick<Run, "arm" | "role" | "pairKey" | "divergence" | "record" | "crash" | "stoppedEarly">
  > {
  /** Null when the file is one run and does not name it. Runs that follow each other are `1`, `2` and so on. */
  name: string | null;
  series: LogSeries[];
  lr?: Series;
  /**
   * What its steps count: `step`, `epoch`, `entry`, `timesteps`, `tokens`, `episode`, or the column given as `x`.
   * Runs that differ in it share no step.
   */
  x?: string;
}

/** What a format's reader makes of a file. */
export interface Reading {
  format: string;
  axis: Axis;
  runs: LogRun[];
  /** Runs that it names and has no result of. Each has no series, and a `crash`. */
  lost?: LogRun[];
  /** The metrics that are logged too, and are read when `metric` names them. */
  others?: string[];
  /** The unit of its losses, where that is not nats. */
  lossUnit?: string;
}

export interface Log extends Reading {
  file: string;
  /** Every series read. Final values are gathered by metric, with the run's number as the step. */
  series: LogSeries[];
  /** All that was skipped, mended or assumed in reading. */
  notes: string[];
}

export interface ReadLogOptions {
  /** A series by name or pattern, to read beside the losses or to compare. `val_loss` and `train_loss` suit every format. */
  metric?: string;
  /** The column that counts progress, `row` to count the rows, or `none` if each row is a run. */
  x?: string;
  /** A regular expression with named groups, for a printed log of no known format. */
  pattern?: string | RegExp;
}

/** A file or folder being read. Readers add to `notes`. */
export interface Request extends ReadLogOptions {
  file: string;
  notes: string[];
  /** It is a command's output: it may be of any size, and values without a step are counted, not taken for runs'. */
  oneRun?: boolean;
}
