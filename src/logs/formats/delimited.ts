/** CSV and its kin: W&B and TensorBoard exports, Lightning's and Keras's logs, anything with a header. */

import { basename } from "node:path";
import { InputError } from "../../core/errors";
import { withoutCutNumber } from "../cut";
import { quote } from "../messages";
import { isEpochName, isLossName, splitIn, stepRank, words } from "../names";
import { readTable } from "../tables/curves";
import type { Column } from "../tables/table";
import type { Reading, Source } from "../types";
import type { Header } from "./header";
import { parseRows } from "./rows";
import { readUntouchedRun } from "./run-csv";

export function readDelimited(source: Source, header: Header): Reading {
  const untouched = readUntouchedRun(source);
  if (untouched) return untouched;
  const hasSteps = header.names.some((name) => stepRank(name) !== null || isEpochName(name));
  const table = parseRows(hasSteps ? withoutCutNumber(source) : source, header);
  if (table.places.length === 0) {
    throw new InputError(`${source.file}: there is a header but no rows. Check that the run logged a loss.`);
  }
  const [first] = table.columns;
  if (!hasSteps && first && isRowIndex(first) && !header.names.some((name) => /seed|run|final/i.test(name))) {
    source.notes.push("There is no step column: the unnamed first column was taken as the epoch.");
    first.name = "epoch";
  }
  const reading = readTable(source, table, formatOf(header.names));
  if (reading.format === "wandb") noteWandb(source, header.names);
  return reading.format === "tensorboard" ? withKindFromFileName(source, reading) : reading;
}

const isRowIndex = ({ name, cells }: Column) =>
  /^(|unnamed: 0)$/i.test(name) && cells.every((cell) => /^\d+$/.test(cell));

function formatOf(names: string[]): string {
  const lower = names.map((name) => name.toLowerCase());
  if (["wall time", "step", "value"].every((name) => lower.includes(name))) return "tensorboard";
  if (lower.some((name) => name.endsWith("__min"))) return "wandb";
  const spoken = names.map((name) => words(name).join(" "));
  if (["step", "elapsed s", "loss"].every((name) => spoken.includes(name))) return "yardstick";
  return lower.includes("step") && lower.includes("epoch") ? "lightning" : "csv";
}

function noteWandb(source: Source, names: string[]): void {
  if (names[0]?.toLowerCase() === "step") {
    source.notes.push(
      "W&B's Step counts calls to log(), and is the optimizer's step only if the script passed that.",
    );
  }
  if (names.some((name) => /^group: /i.test(name))) {
    source.notes.push(
      "A W&B group is an average of runs, and counts as one run here. Ungroup before exporting.",
    );
  }
}

/** TensorBoard calls every series `Value`, and puts the tag in the file's name. */
export function withKindFromFileName(source: Source, reading: Reading): Reading {
  const name = basename(source.file);
  const tag = /tag-(.+)\.\w+$/.exec(name)?.[1];
  if (tag && !isLossName(tag))
    source.notes.push(`The file's name says that it holds ${quote(tag)}, which may not be a loss.`);
  const kind = tag && splitIn(tag) !== "unknown" ? splitIn(tag) : splitIn(name);
  for (const series of reading.runs.flatMap((run) => run.series))
    if (series.kind === "unknown") series.kind = kind;
  return reading;
}
