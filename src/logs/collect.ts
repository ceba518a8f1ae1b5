/** Every format's reader hands its values to a Collector, which accounts for each metric and builds the runs. */

import { checkRunCount } from "./limits";
import {
  chooseNames,
  isBookkeeping,
  isLearningRate,
  isLossName,
  isMetricName,
  isUnnamed,
  kindOf,
  namedLike,
  seedInLabel,
} from "./names";
import { type Context, type Logged, meanOverRanks, type Origin, resolveRepeats, take } from "./repeats";
import { NO_POINTS, nameSeries, where } from "./series";
import type { LogRun, Reading } from "./types";

/** What a line or row says of all its values. */
export interface Place extends Origin {
  step: number;
  /** Given where the step may start again in each epoch. */
  epoch?: number;
  run?: string;
  rank?: string;
}

/** A growing list of numbers. It takes no memory while they count up by one, as steps, lines and rows often do. */
class Numbers {
  length = 0;
  private first = 0;
  private items: Float64Array | null = null;

  push(value: number): void {
    if (this.length === 0) this.first = value;
    if (this.items || value !== this.first + this.length) {
      if (!this.items || this.length === this.items.length) {
        const items = new Float64Array(Math.max(16, 2 * this.length));
        items.set(this.toArray());
        this.items = items;
      }
      this.items[this.length] = value;
    }
    this.length++;
  }

  at(index: number): number {
    return this.items ? (this.items[index] as number) : this.first + index;
  }

  toArray(): Float64Array {
    this.items ??= new Float64Array(this.length).map((_, at) => this.first + at);
    return this.items.subarray(0, this.length);
  }
}

interface Track {
  metric: string;
  /** Where a column's header names the run, as W&B's does. */
  run?: string;
  rows: Numbers;
  values: Numbers;
}

/** The rows of one rank of one run. */
class Sheet {
  readonly steps = new Numbers();
  readonly lines = new Numbers();
  /** By the row on which each starts. */
  readonly epochs = new Map<number, number | undefined>();
  epoch: number | undefined;
  readonly totals: (number | undefined)[] = [];
  readonly forms: (string | undefined)[] = [];
  readonly tracks = new Map<string, Track>();
}

export class Collector {
  /** The pairing key of each run that records its seed. */
  readonly seeds = new Map<string, string>();
  private readonly wanted = new Map<string, boolean>();
  private readonly sheets = new Map<string, Map<string, Sheet>>();
  private sheet = new Sheet();

  /** `isListed` picks series to read beside those that every format gives. */
  constructor(
    private readonly context: Context,
    private readonly isListed: (metric: string) => boolean = () => false,
  ) {}

  /** Takes note of a metric. False if its values are not needed. */
  wants(metric: string): boolean {
    let wanted = this.wanted.get(metric);
    if (wanted === undefined) {
      const asked = this.context.metric?.split(" - ").at(-1);
      wanted =
        [isMetricName, isUnnamed, isLearningRate, this.isListed].some((test) => test(metric)) ||
        (asked !== undefined && namedLike([metric], asked).length > 0);
      this.wanted.set(metric, wanted);
    }
    return wanted;
  }

  /** Starts a row. */
  at({ line, step, epoch, total, form, run = "", rank = "" }: Place): void {
    const ranks = this.sheets.get(run) ?? new Map<string, Sheet>();
    if (ranks.size === 0) checkRunCount(this.context.file, this.sheets.set(run, ranks).size);
    if (!ranks.has(rank)) ranks.set(rank, new Sheet());
    const sheet = ranks.get(rank) as Sheet;
    const row = sheet.steps.length;
    sheet.steps.push(step);
    sheet.lines.push(line);
    // Fractional epochs show that the steps are global.
    if (epoch !== sheet.epoch && Number.isInteger(sheet.epoch ?? 0)) {
      sheet.epochs.set(row, epoch);
      sheet.epoch = epoch;
    }
    if (total !== undefined) sheet.totals[row] = total;
    if (form !== undefined) sheet.forms[row] = form;
    this.sheet = sheet;
  }

  add(metric: string, value: number, run?: string): void {
    if (!this.wants(metric)) return;
    const { tracks, steps } = this.sheet;
    const key = run === undefined ? metric : `${run}\n${metric}`;
    if (!tracks.has(key)) tracks.set(key, { metric, run, rows: new Numbers(), values: new Numbers() });
    const track = tracks.get(key) as Track;
    track.rows.push(steps.length - 1);
    track.values.push(value);
  }

  /** No runs, if nothing was logged that tells quality. `fewestStale` is as in {@link withoutStale}. */
  finish(fewestStale = 2): Pick<Reading, "runs"> & { others: string[] } {
    const { context } = this;
    const sheets = [...this.sheets.values()].flatMap((ranks) => [...ranks.values()]);
    const names = [
      ...new Set(sheets.flatMap(({ tracks }) => [...tracks.values()].map(({ metric }) => metric))),
    ];
    const chosen = new Set([
      ...chooseNames(names, context.metric?.split(" - ").at(-1)),
      ...names.filter(this.isListed),
    ]);
    const lr = names.findLast(isLearningRate);

    const ranksOf = new Map<string, Map<Sheet, Logged[]>>();
    for (const [label, ranks] of this.sheets) {
      for (const sheet of ranks.values()) {
        const steps = countAcrossEpochs(context, sheet);
        const tracks = [...sheet.tracks.values()].filter(({ metric }) => chosen.has(metric) || metric === lr);
        for (const track of tracks) {
          const run = track.run ?? label;
          const own = ranksOf.get(run) ?? new Map<Sheet, Logged[]>();
          checkRunCount(context.file, ranksOf.set(run, own).size);
          own.set(sheet, [...(own.get(sheet) ?? []), toLogged(sheet, steps, track)]);
        }
      }
    }
    const runs = [...ranksOf].flatMap(([label, ranks]) => {
      const notes: string[] = [];
      const inRun = { ...context, notes };
      const perRank = [...ranks.values()].map((all) =>
        resolveRepeats(
          inRun,
          all.map((one) => withoutStale(inRun, one, all, fewestStale)),
        ),
      );
      const built = buildRuns(label, perRank, notes, (metric) => chosen.has(metric));
      const said = notes.filter((note) => lr === undefined || !note.startsWith(`${lr}: `));
      context.notes.push(...said.map((note) => (label ? `${label} - ${note}` : note)));
      const pairKey = this.seeds.get(label) ?? seedInLabel(label);
      return built.map((run) => (pairKey ? { ...run, pairKey } : run));
    });
    checkRunCount(context.file, runs.length);
    const others = [...this.wanted.keys()].filter((name) => !chosen.has(name) && !isBookkeeping(name));
    return { runs: runs.filter(({ series }) => series.length > 0), others };
  }
}

function toLogged(sheet: Sheet, steps: Float64Array, { metric, rows, values }: Track): Logged {
  return {
    metric,
    steps:
      rows.length === steps.length
        ? steps
        : new Float64Array(rows.length).map((_, at) => steps[rows.at(at)] as number),
    values: values.toArray(),
    origin: (at) => {
      const row = rows.at(at);
      return { line: sheet.lines.at(row), total: sheet.totals[row], form: sheet.forms[row] };
    },
  };
}

/** Each rank has its runs in the same order. */
function buildRuns(
  label: string,
  perRank: Logged[][][],
  notes: string[],
  isChosen: (metric: string) => boolean,
): LogRun[] {
  const length = Math.max(...perRank.map((runs) => runs.length));
  return Array.from({ length }, (_, k) => {
    const name = (length > 1 ? (label ? `${label} (${k + 1})` : String(k + 1)) : label) || null;
    const all = perRank.flatMap((runs) => runs[k] ?? []);
    const series = [...new Set(all.map(({ metric }) => metric))].map((metric) => {
      const ranks = all.filter((one) => one.metric === metric);
      if (ranks.length > 1) notes.push(`${metric}: the mean of ${ranks.length} ranks is used.`);
      return nameSeries(name, metric, ranks.length > 1 ? meanOverRanks(ranks) : (ranks[0] as Logged));
    });
    const { steps, values } = series.findLast(({ metric }) => isLearningRate(metric)) ?? NO_POINTS;
    return { name, series: series.filter(({ metric }) => isChosen(metric)), lr: { steps, values } };
  });
}

/**
 * Scripts reprint the latest validation loss beside each training loss. It then stands still between evaluations,
 * from the first: a model that died changes at every evaluation until then. There must be `fewest` such stretches.
 */
function withoutStale(context: Context, one: Logged, all: Logged[], fewest: number): Logged {
  const { metric, steps, values } = one;
  if (kindOf(metric) !== "val" || !(isLossName(metric) || /bpb|ppl|perplexity/i.test(metric))) return one;

  const train = all.find((other) => kindOf(other.metric) === "train" && isLossName(other.metric));
  if (values.reduce((same, value, at) => same + Number(value === values[at - 1]), 0) < values.length / 3)
    return one;
  const held = where(values.length, (at) => !Object.is(values[at], values[at - 1]));
  const reprints = where(
    values.length,
    (at) => at > 0 && Object.is(values[at], values[at - 1]) && steps[at] !== steps[at - 1],
  );
  let beside = 0;
  const isBesideTraining = (at: number) => {
    const { line } = one.origin(at);
    while (train && beside < train.steps.length - 1 && train.origin(beside).line < line) beside++;
    return train?.origin(beside).line === line;
  };
  const isStale =
    held.length >= fewest &&
    reprints.length >= Math.max(2, values.length / 2) &&
    held.every((start, k) => k === 0 || held[k + 1] !== start + 1) &&
    reprints.every(isBesideTraining);
  if (!isStale) return one;
  context.notes.push(
    `${metric}: it is reprinted between evaluations, so each value counts once, where it first shows.`,
  );
  // Before the first evaluation there is only a placeholder, such as 0, -1 or infinity.
  const isPlaceholder = held.length > 1 && !((values[0] as number) > 0 && (values[0] as number) < 1e6);
  return take(one, held.subarray(isPlaceholder ? 1 : 0));
}

/** Steps that start again with each epoch are no resume: they are counted on from the last one logged. */
function countAcrossEpochs({ notes }: Context, sheet: Sheet): Float64Array {
  const steps = sheet.steps.toArray();
  const offsets = new Map<number, number>();
  let [latest, top] = [Number.NaN, 0];
  let epoch: number | undefined;
  const epochOf = (row: number) => (sheet.epochs.has(row) ? sheet.epochs.get(row) : epoch);
  for (const [row, step] of sheet.epochs.size > 1 ? steps.entries() : []) {
    epoch = epochOf(row);
    if (epoch === undefined) continue;
    if (!offsets.has(epoch)) {
      // One epoch that carries on from the last shows that the steps are global.
      const carriesOn = offsets.size > 0 && (epoch < latest || step > Math.max(top / 2, steps[0] as number));
      if (carriesOn || !Number.isInteger(epoch)) return steps;
      offsets.set(
        epoch,
        offsets.size === 0 ? 0 : (offsets.get(latest) as number) + top + (step === 0 ? 1 : 0),
      );
    }
    [latest, top] = [epoch, epoch === latest ? Math.max(top, step) : step];
  }
  if (offsets.size < 2) return steps;
  notes.push("The step starts again in each epoch: it was counted on from the last one logged.");
  epoch = undefined;
  return steps.map((step, row) => {
    epoch = epochOf(row);
    return step + (offsets.get(epoch as number) ?? 0);
  });
}
