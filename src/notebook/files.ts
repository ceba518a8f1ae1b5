import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { z } from "zod";
import { InputError } from "../core/errors";
import { packagePath } from "../core/paths";
import type { Study } from "../design/study";
import { readJsonIfWhole } from "../files/read";
import { readText } from "../files/text";

const Lines = z.union([z.string(), z.array(z.string())]);

/** A Markdown cell's pasted images: by name, then by MIME type, in base64. */
const Attachments = z.record(z.string(), z.record(z.string(), Lines));
export type Attachments = z.infer<typeof Attachments>;

export interface Notebook {
  /** The file's name, without its folder. */
  name: string;
  /** The report heeds the tags `answer`, `first`, `hide-cell`, `hide-rest` and `remove-cell`. */
  cells: { kind: "markdown" | "code"; source: string; tags: string[]; attachments?: Attachments }[];
}

const Cell = z.object({
  cell_type: z.string(),
  source: Lines,
  metadata: z.object({ tags: z.array(z.string()).optional() }).optional(),
  attachments: Attachments.optional().catch(undefined),
});

/** The notebooks' paths in the order of their numbers. A study in a project's root may have Python ones beside it. */
export function listNotebooks(folder: string): string[] {
  if (!existsSync(folder)) return [];
  const languageOf = (file: string) => Object(readJsonIfWhole(file)).metadata?.kernelspec?.language;
  return readdirSync(folder)
    .filter((name) => name.endsWith(".ipynb") && !name.startsWith("."))
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
    .map((name) => join(folder, name))
    .filter((file) => /script$/i.test(languageOf(file) ?? "typescript"));
}

/** The user's own notebooks for a study: those beside its `study.json`, else the copies that `lab` made. */
export function ownNotebookFolder(study: Study): string | undefined {
  return [study.dir ?? study.out, study.out]
    .map((folder) => join(folder, "notebooks"))
    .find((folder) => listNotebooks(folder).length > 0);
}

export function notebookFolder(study: Study): string {
  return ownNotebookFolder(study) ?? packagePath("notebooks");
}

/** The cells for a report: none that is empty, or has nbclient's tag `skip-execution`. */
export function readNotebook(file: string): Notebook {
  const text = readText(file);
  let parsed: z.infer<typeof Cell>[];
  try {
    parsed = Cell.array().parse(JSON.parse(text)?.cells);
  } catch (error) {
    const cause =
      error instanceof SyntaxError ? `it is not JSON (${error.message})` : "it has no list of cells";
    throw new InputError(`${file} is not a notebook: ${cause}. Restore it, or move it out of that folder.`);
  }
  const cells = parsed.flatMap(({ cell_type: kind, source: lines, metadata, attachments }) => {
    const [source, tags] = [[lines].flat().join(""), metadata?.tags ?? []];
    if (source.trim() === "" || tags.includes("skip-execution")) return [];
    return kind === "markdown" || kind === "code" ? ({ kind, source, tags, attachments } as const) : [];
  });
  return { name: basename(file), cells };
}
