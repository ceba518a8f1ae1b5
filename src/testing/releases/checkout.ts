/** A built checkout, seen through its public library and its commands alone. */

import { existsSync, mkdtempSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { extract } from "tar";
import type * as Library from "../../index";

/** `name` is a fixture's, such as `0.2.0/tuned`. */
export const archiveOf = (name: string): string => join(__dirname, `${name}.tar.gz`);

/** The finished studies' gaps, as the release that `make.ts` was last given computed them. */
export const GAPS_FILE = join(__dirname, "gaps.json");

export const FINISHED = [
  "0.1.0/finished",
  "0.2.0/finished",
  "0.2.0/tuned",
  "0.2.0/command",
  "0.2.0/finetune",
];

export class Checkout {
  readonly ys: typeof Library;

  constructor(
    readonly root: string,
    private readonly scratch: string,
  ) {
    this.ys = require(join(root, "dist", "index.js"));
  }

  folder(): string {
    return mkdtempSync(join(this.scratch, "t"));
  }

  unpack(name: string): string {
    const cwd = this.folder();
    extract({ file: archiveOf(name), cwd, sync: true });
    return cwd;
  }

  /** The studies under `data/`, as `data/NAME`. */
  recorded(): string[] {
    const names = readdirSync(join(this.root, "data")).map((name) => `data/${name}`);
    return names.filter((name) => existsSync(join(this.root, name, "study.json")));
  }

  /** The folder of a fixture or of a recorded study. */
  locate(name: string): string {
    return name.startsWith("data/") ? join(this.root, name) : this.unpack(name);
  }

  command(...args: string[]) {
    const main = join(this.root, "dist", "cli", "main.js");
    return execa(process.execPath, [main, ...args], { env: { CUDA_VISIBLE_DEVICES: "" } });
  }

  load(study: string): Promise<Library.Results> {
    return this.ys.loadStudy(this.ys.openStudy(study, { out: this.folder() }));
  }

  gaps(results: Library.Results): Record<string, number | null> {
    const compared = this.ys.compareStudy(results);
    return Object.fromEntries(
      compared.map(({ scale, candidate, gap }) => [`${scale ?? ""}/${candidate}`, gap]),
    );
  }
}
