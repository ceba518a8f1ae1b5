import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { z } from "zod";
import { InputError } from "../core/errors";
import { packagePath } from "../core/paths";
import type { Study } from "../design/study";
import { readJsonIfWhole } from "../files/read";
import { readText } from "../files/text";

/** A Markdown cell's pasted images: by name, then by MIME type, in base64. */
const Attachments = z.record(z.string(), z.record(z.string(), z.union([z.string(), z.array(z.string())])));
export type Attachments = z.infer<typeof Attachments>;

export interface Notebook {
  /** The file's name, without its folder. */
  name: string;
  /** The report heeds the tags `answer`, `first`, `hide-cell`, `hide-rest` and `remove-cell`. */
  cells: { kind: "markdown" | "code"; source: string; tags: string[]; attachments?: Attachments }[];
}

/** Notebooks saved from JupyterLab hold their outputs, and so can be large. */
const MAX_BYTES = 256 * 2 ** 20;

const NotebookFile = z.object({
  cells: z.array(
    z.object({
      cell_type: z.string(),
      source: z.union([z.string(), z.array(z.string())]),
      metadata: z.object({ tags: z.array(z.string()).optional() }).optional(),
      attachments: Attachments.optional().catch(undefined),
    }),
  ),
});

const InOtherLanguage = z.object({
  metadata: z.object({
    kernelspec: z.object({ language: z.string().refine((name) => !/script$/i.test(name)) }),
  }),
});

/** The notebooks' paths in the order of their numbers. A study in a project's root may have Python ones beside it. */
export function listNotebooks(folder: string): string[] {
  if (!existsSync(folder)) return [];
  return readdirSync(folder)
    .filter((name) => name.endsWith(".ipynb") && !name.startsWith("."))
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
    .map((name) => join(folder, name))
    .filter((file) => !InOtherLanguage.safeParse(readJsonIfWhole(file)).success);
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
  const text = readText(file, MAX_BYTES);
  let parsed: z.infer<typeof NotebookFile>;
  try {
    parsed = NotebookFile.parse(JSON.parse(text));
  } catch (error) {
    const cause =
      error instanceof SyntaxError ? `it is not JSON (${error.message})` : "it has no list of cells";
    throw new InputError(`${file} is not a notebook: ${cause}. Restore it, or move it out of that folder.`);
  }
  const cells = parsed.cells.flatMap(({ cell_type: kind, source: lines, metadata, attachments }) => {
    const [source, tags] = [[lines].flat().join(""), metadata?.tags ?? []];
    if (source.trim() === "" || tags.includes("skip-execution")) return [];
    return kind === "markdown" || kind === "code" ? ({ kind, source, tags, attachments } as const) : [];
  });
  return { name: basename(file), cells };
}
