import { describeProgress, type Progress } from "./progress";

const BAR_WIDTH = 20;
const LOG_EVERY_MS = 15_000;
const CLEAR_LINE = "\r\x1b[K";

export interface ProgressPrinter {
  update(progress: Progress): void;
  /** Takes the live bar off the screen. */
  close(): void;
}

interface Output {
  write(text: string): unknown;
  isTTY?: boolean;
  columns?: number;
}

/** Messages may quote a user's code, whose control characters would move the cursor. */
function plain(text: string): string {
  return text.replace(/(?!\n)\p{Cc}/gu, " ");
}

function liveBar(output: Output): ProgressPrinter {
  let isDrawn = false;
  return {
    update(progress) {
      const filled = Math.round(progress.fraction * BAR_WIDTH);
      const line = `${"█".repeat(filled).padEnd(BAR_WIDTH, "░")} ${plain(describeProgress(progress))}`;
      const message = progress.message === null ? "" : `${plain(progress.message)}\n`;
      const hasBar = progress.stage !== null || progress.done + progress.active.length > 0;
      output.write(`${CLEAR_LINE}${message}${hasBar ? line.slice(0, (output.columns || 80) - 1) : ""}`);
      isDrawn = true;
    },
    close() {
      if (isDrawn) output.write(CLEAR_LINE);
      isDrawn = false;
    },
  };
}

function logLines(output: Output): ProgressPrinter {
  let statusAt = Date.now();
  return {
    update(progress) {
      const { message, done, total } = progress;
      if (message !== null) {
        output.write(`${total > 0 ? `[${done}/${total}] ` : ""}${plain(message)}\n`);
      } else if (Date.now() - statusAt >= LOG_EVERY_MS) {
        statusAt = Date.now();
        output.write(`${plain(describeProgress(progress))}\n`);
      }
    },
    close() {},
  };
}

/** A live bar on a terminal, and plain lines in a log. */
export function terminalProgress(output: Output = process.stderr): ProgressPrinter {
  return output.isTTY && process.env.TERM !== "dumb" ? liveBar(output) : logLines(output);
}
