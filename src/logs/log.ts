/** What a log is read into, and how its series and runs are put together. */

import { group } from "d3-array";
import { NO_POINTS, type Run, type Series } from "../core/results";
import { checkLimit } from "./messages";
import { about, type LossKind } from "./names";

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

export const bare = ({ steps, values }: Series = NO_POINTS): Series => ({ steps, values });

/** The places below `length` that pass. A typed array's own `filter` boxes each item, which in a log of millions of rows is too much. */
export function where(length: number, passes: (at: number) => boolean = () => true): Uint32Array {
  const places = new Uint32Array(length);
  let found = 0;
  for (let at = 0; at < length; at++) if (passes(at)) places[found++] = at;
  return places.subarray(0, found);
}

export function pick(array: ArrayLike<number>, places: ArrayLike<number>): Float64Array {
  return new Float64Array(places.length).map((_, at) => array[places[at] as number] as number);
}

/** As d3's, with the promise that no group is empty. */
export const groupBy = <Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key) =>
  group(items, keyOf) as unknown as Map<Key, [Item, ...Item[]]>;

const fullName = (run: string | null, metric: string) => (run === null ? metric : `${run} - ${metric}`);

export function nameSeries(run: string | null, metric: string, { steps, values }: Series): LogSeries {
  return { name: fullName(run, metric), metric, kind: about(metric).kind, steps, values };
}

export const renamed = (run: LogRun, name: string | null): LogRun => ({
  ...run,
  name,
  series: run.series.map((one) => ({ ...one, name: fullName(name, one.metric) })),
});

interface Part extends Pick<LogRun, "arm" | "role" | "pairKey"> {
  name: string;
  read(notes: string[]): Reading;
}

/** The runs of a store or a folder, each read alone. A lone run keeps its name, but its series go by theirs alone. */
export function joinReadings(request: Request, parts: Part[]): Reading {
  checkLimit(request.file, parts.length, "runs");
  const readings = parts.map(({ name, read, ...known }) => {
    const notes: string[] = [];
    const reading = read(notes);
    request.notes.push(...notes.map((note) => (parts.length > 1 ? `${name} - ${note}` : note)));
    const runs = reading.runs.map((run) => {
      const own = run.name === null ? name || null : parts.length > 1 ? `${name} (${run.name})` : run.name;
      const named = parts.length > 1 ? renamed(run, own) : { ...run, name: own };
      return { ...known, ...named, pairKey: run.pairKey ?? known.pairKey };
    });
    return { ...reading, runs };
  });
  const others = [...new Set(readings.flatMap((reading) => reading.others ?? []))];
  return { ...(readings[0] as Reading), runs: readings.flatMap(({ runs }) => runs), others };
}
