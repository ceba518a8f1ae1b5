import { group } from "d3-array";
import { NO_POINTS, type Series } from "../core/results";
import { checkLimit } from "./messages";
import { about } from "./names";
import type { LogRun, LogSeries, Reading, Request } from "./types";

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
