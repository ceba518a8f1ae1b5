import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { InputError } from "../core/errors";
import { conform, Damage, isAbsence, readStored } from "./files";

/** Enough to tell whose record a file is. */
const recordHead = z.looseObject({ id: z.string(), status: z.enum(["ok", "failed", "skipped"]) });

const MAX_RECORDS = 100_000;

/** A record whose fields beyond its id and status are not yet checked. */
export interface RecordFile {
  stem: string;
  content: { id: string; status: "ok" | "failed" | "skipped" };
}

export interface RecordFolder {
  /** A renamed arm leaves its results under their old names, so they are found by id. */
  byId: Map<string, RecordFile[]>;
  /** Why a file is no record at all, by its stem. */
  unreadable: Map<string, string>;
}

/** Reads every JSON file of `runs/` or `probes/`. */
export async function readRecordFolder(folder: string): Promise<RecordFolder> {
  const found: RecordFolder = { byId: new Map(), unreadable: new Map() };
  for (const stem of await listStems(folder)) {
    try {
      const stored = await readStored(join(folder, `${stem}.json`));
      // A retry may have removed it since the listing.
      if (stored === undefined) continue;
      const content = conform(recordHead, stored);
      found.byId.set(content.id, [...(found.byId.get(content.id) ?? []), { stem, content }]);
    } catch (error) {
      if (!(error instanceof Damage)) throw error;
      found.unreadable.set(stem, error.message);
    }
  }
  return found;
}

async function listStems(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch((error: Error) => {
    if (isAbsence(error)) return [];
    throw new InputError(`${folder} cannot be read: ${error.message}. Check its permissions.`);
  });
  const stems = names.flatMap((name) => /^([\w-]+)\.json$/.exec(name)?.[1] ?? []);
  if (stems.length > MAX_RECORDS) {
    throw new InputError(`${folder} holds over ${MAX_RECORDS} records, which is the limit. Split the study.`);
  }
  return stems.sort();
}
