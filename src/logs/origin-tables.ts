import type { Cell, TextTable } from "../core/figure";
import type { Results } from "../core/results";
import { isObject } from "../files/read";

const RUN_FIELDS = ["name", "size", "steps", "final_loss", "val_loss", "diverged", "peak_bytes", "elapsed_s"];

function toCell(value: unknown): Cell {
  if (value === undefined || value === null) return null;
  return typeof value === "object" ? JSON.stringify(value) : (value as Cell);
}

function tableOf(title: string, caption: string, rows: object[], columns?: string[]): TextTable[] {
  const records = rows.filter(isObject);
  if (records.length === 0) return [];
  const names = columns ?? [...new Set(records.flatMap(Object.keys))];
  const table = { columns: names, rows: records.map((row) => names.map((name) => toCell(row[name]))) };
  return [{ kind: "table", title, caption, warnings: [], table }];
}

/** What an imported folder holds beside its curves, as it was written. Empty for a study made here. */
export function importedTables({ imported }: Results): TextTable[] {
  if (!imported) return [];
  const environment = Object.entries(imported.environment).map(([name, value]) => ({ name, value }));
  return [
    ...tableOf(
      "Imported runs",
      "Each run's own summary. Losses at different steps cannot be compared.",
      imported.runs,
      RUN_FIELDS,
    ),
    ...tableOf("Imported memory probes", "The fields as the probe wrote them.", imported.probes),
    ...tableOf("Failed and skipped", "As the driver recorded them.", imported.failures),
    ...tableOf("Imported environment", "As the driver recorded it.", environment),
  ];
}
