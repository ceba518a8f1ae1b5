import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Notebook } from "../files";

/** A cell that starts with `#` is markdown. */
export function notebookOf(name: string, ...sources: string[]): Notebook {
  const kindOf = (source: string) => (source.startsWith("#") ? "markdown" : "code");
  return { name, cells: sources.map((source) => ({ kind: kindOf(source), source, tags: [] })) };
}

export function writeNotebook(folder: string, { name, cells }: Notebook): void {
  const stored = cells.map(({ kind, source, tags, attachments }, index) => ({
    id: `cell-${index}`,
    cell_type: kind,
    metadata: { tags },
    attachments,
    source,
    ...(kind === "code" && { execution_count: null, outputs: [] }),
  }));
  const metadata = { kernelspec: { name: "yardstick", display_name: "Yardstick (TypeScript)" } };
  mkdirSync(folder, { recursive: true });
  writeFileSync(
    join(folder, name),
    JSON.stringify({ cells: stored, metadata, nbformat: 4, nbformat_minor: 5 }),
  );
}
