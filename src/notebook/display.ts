/** What the kernel shares with those who start it, and the way from library code to a cell's output or a report. */

import type * as Jupyter from "tslab/dist/jupyter";
import { packagePath } from "../core/paths";
import type { Block } from "../html/blocks";
import type { Progress } from "../launch/progress";

/** One output, as a value for each MIME type. The front end shows the richest that it knows. */
export type MimeBundle = Record<string, unknown>;

export const REPORT_MIME = "application/vnd.yardstick+json";

/** Set in the report's kernel: `launch`, or `read` when its cells are to start nothing. */
export const REPORT_VARIABLE = "YARDSTICK_REPORT";

/** The report's `--max-gpu-hours`, for its cells' launches. */
export const HOURS_VARIABLE = "YARDSTICK_REPORT_GPU_HOURS";

export const KERNEL_SCRIPT = packagePath("dist/notebook/kernel/main.js");

/** A cell with just this text forgets all variables, at far less cost than a new kernel. */
export const RESET_CELL = "%reset";

export type ReportMessage =
  | { blocks: Block[] }
  | { progress: Progress }
  /** A launch has ended, with this many of its tasks neither done nor failed. */
  | { left: number }
  /** The study cannot run as it is written. */
  | { refused: string };

/** The launches that this process's cells have under way, so that the kernel can outwait them. */
export const launches = new Set<Promise<unknown>>();

export function inKernel(): boolean {
  return "__tslab__" in globalThis;
}

export function inReport(): boolean {
  return inKernel() && Boolean(process.env[REPORT_VARIABLE]);
}

/** tslab's own `display` sends one MIME type at a time, so this calls the function beneath it. */
export function publish(data: MimeBundle, live?: { id: string; update: boolean }): void {
  const jupyter: typeof Jupyter = require("tslab/dist/jupyter");
  const transient = live ? { display_id: live.id } : {};
  const output = { data: data as Record<string, string>, metadata: {}, transient };
  jupyter.lastWriteDisplayData(output, live?.update ?? false);
}

export function tellReport(message: ReportMessage): void {
  publish({ [REPORT_MIME]: message });
}
