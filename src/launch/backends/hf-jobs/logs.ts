import { streamJobLogs } from "@huggingface/hub";
import type { Account } from "./account";

/** A job's log. The service sends it from the start on each connection; this gives each line once. */
export class JobLog {
  private readonly lines: string[] = [];

  constructor(
    private readonly jobId: string,
    private readonly onLine: (line: string) => void,
  ) {}

  /** Reads until the connection ends, for whatever reason: only the job's state tells that it is over. */
  async read(account: Account): Promise<void> {
    let index = 0;
    try {
      for await (const { message } of streamJobLogs({ ...account, jobId: this.jobId })) {
        // Counting is not enough: where a connection ends in mid-line, the SDK gives the stump as a line.
        if (this.lines[index] !== message) {
          this.lines.splice(index, this.lines.length, message);
          this.onLine(String(message));
        }
        index++;
      }
    } catch {}
  }
}
