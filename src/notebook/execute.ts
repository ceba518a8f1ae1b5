import { stripVTControlCharacters } from "node:util";
import { InputError } from "../core/errors";
import type { Block } from "../html/blocks";
import type { Progress } from "../launch/progress";
import { type MimeBundle, REPORT_MIME, type ReportMessage } from "./display";
import type { Notebook } from "./files";
import { Kernel } from "./kernel/client";
import type { Message } from "./kernel/server";
import { RESET_CELL } from "./kernel/spec";

export type Output =
  /** One call of `show`. */
  | { kind: "shown"; blocks: Block[] }
  | { kind: "stdout" | "stderr"; text: string }
  /** From tslab's own `display`. */
  | { kind: "display"; data: MimeBundle; id: string | undefined };

export type ExecutedCell = Notebook["cells"][number] & { outputs: Output[]; failed: boolean };

export interface ExecutedNotebook {
  name: string;
  /** Ends at the first failed cell: those after it would work on missing or stale values. */
  cells: ExecutedCell[];
}

export interface ExecuteOptions {
  cwd: string;
  env: NodeJS.ProcessEnv;
  onNotebook?(notebook: Notebook, index: number): void;
  onProgress?(progress: Progress): void;
  /** `left`: the launch's tasks that are neither done nor failed. */
  onLaunchEnd?(left: number): void;
  signal?: AbortSignal;
}

function addOutput(outputs: Output[], message: Message): void {
  if (message.type === "stream") {
    const { name: kind, text } = message.content;
    const last = outputs.at(-1);
    if (last?.kind === kind) last.text += stripVTControlCharacters(text);
    else outputs.push({ kind, text: stripVTControlCharacters(text) });
  } else if (message.type === "error") {
    outputs.push({ kind: "stderr", text: stripVTControlCharacters(message.content.traceback.join("\n")) });
  } else if (message.type === "display_data") {
    outputs.push({ kind: "display", data: message.content.data, id: message.content.transient?.display_id });
  } else if (message.type === "update_display_data") {
    const { data, transient } = message.content;
    for (const output of outputs)
      if (output.kind === "display" && output.id === transient?.display_id) output.data = data;
  }
}

/** One kernel serves all notebooks, each from a clean slate: starting one costs seconds and 200 MB. */
export async function executeNotebooks(
  notebooks: Notebook[],
  options: ExecuteOptions,
): Promise<ExecutedNotebook[]> {
  const { cwd, env, onNotebook, onProgress, onLaunchEnd, signal } = options;
  let kernel: Kernel | undefined;

  async function executeCell(code: string): Promise<Pick<ExecutedCell, "outputs" | "failed">> {
    const outputs: Output[] = [];
    let refusal: string | undefined;
    const onMessage = (message: Message): void => {
      const told = message.type === "display_data" && (message.content.data[REPORT_MIME] as ReportMessage);
      if (!told) addOutput(outputs, message);
      else if ("blocks" in told) outputs.push({ kind: "shown", blocks: told.blocks });
      else if ("progress" in told) onProgress?.(told.progress);
      else if ("left" in told) onLaunchEnd?.(told.left);
      else refusal = told.refused;
    };
    signal?.throwIfAborted();
    kernel ??= new Kernel(cwd, env);
    const ok = await kernel.execute(code, onMessage).catch((error: Error) => {
      outputs.push({ kind: "stderr", text: error.message });
      kernel = undefined;
      return false;
    });
    signal?.throwIfAborted();
    if (!ok && refusal !== undefined) throw new InputError(refusal);
    return { outputs, failed: !ok };
  }

  async function executeNotebook({ name, cells }: Notebook): Promise<ExecutedNotebook> {
    if (kernel) await executeCell(RESET_CELL);
    const executed: ExecutedCell[] = [];
    for (const cell of cells) {
      const result = cell.kind === "code" ? await executeCell(cell.source) : { outputs: [], failed: false };
      executed.push({ ...cell, ...result });
      if (result.failed) break;
    }
    return { name, cells: executed };
  }

  const stop = async (): Promise<void> => kernel?.close();
  signal?.addEventListener("abort", stop);
  try {
    const executed: ExecutedNotebook[] = [];
    for (const [index, notebook] of notebooks.entries()) {
      onNotebook?.(notebook, index);
      executed.push(await executeNotebook(notebook));
    }
    return executed;
  } finally {
    signal?.removeEventListener("abort", stop);
    await stop();
  }
}
