import { type Row, type Table, type TextTable, tableOf } from "../core/figure";
import { type Sentence, sentences } from "../stats/words/numbers";

const LONGEST_LABEL = 30;

/** A user's text for plotly, which reads tags, entities, `%{templates}` and `$TeX$`: their marks become entities. */
export function escapeLabel(text: string): string {
  return text.replace(/[&<>$]|%(?=\{)/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

/** A user's name as a plotly label. A long one loses its middle, to fit a phone. */
export function label(name: string): string {
  const letters = [...name];
  const half = LONGEST_LABEL / 2;
  const short =
    letters.length > LONGEST_LABEL ? [...letters.slice(0, half - 1), "…", ...letters.slice(-half)] : letters;
  return escapeLabel(short.join(""));
}

export function textTable(title: string, caption: Sentence[], rows: Row[] | Table, warnings: string[] = []) {
  const table = Array.isArray(rows) ? tableOf(rows) : rows;
  return { kind: "table", title, caption: sentences(...caption), warnings, table } satisfies TextTable;
}

export function cpuTimesNote(devices: (string | undefined)[]): string | false {
  return devices.includes("cpu") && "Times on a CPU say nothing about those on a GPU.";
}

export interface ScaleOption {
  /** In a study with scales, the one to draw. Default: the first. */
  scale?: string;
}

export interface MetricOption {
  /** In a study with several metrics, the one to draw. Default: the first. */
  metric?: string;
}

/** A name or a title with its scale, if the comparison, run or arm has one: "flash at 124M". */
export function namedAt(name: string, where: { scale?: string | null } | undefined): string {
  return where?.scale == null ? name : `${name} at ${where.scale}`;
}
