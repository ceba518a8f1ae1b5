import { stripVTControlCharacters } from "node:util";
import { execa } from "execa";
import { InputError } from "../core/errors";
import type { Block } from "../html/blocks";
import type { Progress } from "../launch/progress";
import { KERNEL_SCRIPT, type MimeBundle, REPORT_MIME, RESET_CELL, type ReportMessage } from "./display";
import type { Notebook } from "./files";
import type { Message } from "./kernel/server";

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

/** Time for running runs to write their checkpoints. */
const STOP_GRACE_MS = 30_000;

/** A kernel of this process's own, on Node's IPC channel: that needs no Jupyter and opens no port. */
function startKernel({ cwd, env }: ExecuteOptions, onMessage: (message: Message) => void) {
  const kernel = execa(process.execPath, [KERNEL_SCRIPT], {
    cwd,
    env: { ...env, JPY_PARENT_PID: String(process.pid) },
    stdio: ["ignore", 2, 2, "ipc"],
    serialization: "json",
    buffer: false,
    reject: false,
    forceKillAfterDelay: STOP_GRACE_MS,
  });
  return kernel.on("message", onMessage) as typeof kernel;
}

/** One kernel serves all notebooks, each from a clean slate: starting one costs seconds and 200 MB. */
export async function executeNotebooks(
  notebooks: Notebook[],
  options: ExecuteOptions,
): Promise<ExecutedNotebook[]> {
  const { onNotebook, onProgress, onLaunchEnd, signal } = options;
  let kernel: ReturnType<typeof startKernel> | undefined;
  let onMessage: (message: Message) => void;

  async function executeCell(code: string): Promise<Pick<ExecutedCell, "outputs" | "failed">> {
    signal?.throwIfAborted();
    const outputs: Output[] = [];
    let refusal: string | undefined;
    const reply = new Promise<string>((resolve) => {
      onMessage = (message) => {
        const told = message.type === "display_data" && (message.content.data[REPORT_MIME] as ReportMessage);
        if (message.type === "execute_reply") resolve(message.content.status);
        else if (!told) addOutput(outputs, message);
        else if ("blocks" in told) outputs.push({ kind: "shown", blocks: told.blocks });
        else if ("progress" in told) onProgress?.(told.progress);
        else if ("left" in told) onLaunchEnd?.(told.left);
        else refusal = told.refused;
      };
    });
    kernel ??= startKernel(options, (message) => onMessage(message));
    // A send fails only if the kernel has ended, which is told below.
    kernel.send(code, () => {});
    const end = await Promise.race([reply, kernel]);
    signal?.throwIfAborted();
    if (end !== "ok" && refusal !== undefined) throw new InputError(refusal);
    if (typeof end === "object") {
      const how = end.signal ? `on ${end.signal}` : `with exit code ${end.exitCode}`;
      outputs.push({ kind: "stderr", text: `The kernel ended ${how}.` });
      kernel = undefined;
    }
    return { outputs, failed: end !== "ok" };
  }

  // The first signal interrupts the running cell. At the second, the kernel waits for its launches and ends.
  const stop = () => kernel?.kill("SIGINT") && kernel.kill();
  signal?.addEventListener("abort", stop);
  try {
    const executed: ExecutedNotebook[] = [];
    for (const [index, notebook] of notebooks.entries()) {
      onNotebook?.(notebook, index);
      if (kernel) await executeCell(RESET_CELL);
      const cells: ExecutedCell[] = [];
      for (const cell of notebook.cells) {
        if (cells.at(-1)?.failed) break;
        const result = cell.kind === "code" ? await executeCell(cell.source) : { outputs: [], failed: false };
        cells.push({ ...cell, ...result });
      }
      executed.push({ name: notebook.name, cells });
    }
    return executed;
  } finally {
    signal?.removeEventListener("abort", stop);
    stop();
    await kernel;
  }
}
