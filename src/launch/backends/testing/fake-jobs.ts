import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { quote } from "shlex";
import { onTestFinished } from "vitest";
import { put } from "../../../corpus/testing/files";
import { answer, type Exchange } from "../../../corpus/testing/loopback";
import { FakeStorage, jsonOf, USER } from "./fake-storage";

/** Prices from the service's documentation. */
const HARDWARE = [
  { name: "cpu-basic", accelerator: null, unitCostMicroUSD: 167, unitLabel: "minute" },
  {
    name: "a100-large",
    accelerator: { type: "gpu", model: "A100" },
    unitCostMicroUSD: 41_667,
    unitLabel: "minute",
  },
];

interface Volume {
  type: string;
  source: string;
  mountPath: string;
  revision?: string;
}

interface JobRequest {
  command: string[];
  flavor: string;
  timeoutSeconds: number;
  labels: Record<string, string>;
  volumes: Volume[];
  secrets?: Record<string, string>;
}

export interface FakeJob extends JobRequest {
  id: string;
  status: { stage: string; message?: string };
  log: string[];
  /** Ends every process of the job at once, as the loss of its container does. */
  kill(stage: string, message?: string): void;
}

/**
 * Hugging Face Jobs on loopback. A job's command really runs, as a process with an environment of its own.
 * Folders stand in for its volumes, and its `python` is a real one that only records what pip is to install.
 */
export class FakeJobs extends FakeStorage {
  readonly jobs: FakeJob[] = [];
  /** Each log connection is cut, in mid-line, after this many lines more than the one before it gave. */
  linesPerConnection = Number.POSITIVE_INFINITY;
  private readonly connections = new Map<FakeJob, number>();
  private readonly endings: Promise<void>[] = [];

  constructor(
    scratch: string,
    private readonly python: string,
  ) {
    super(scratch);
    this.signedIn(/^POST \/api\/jobs\/[^/]+$/, (exchange) => answer(exchange, 200, this.create(exchange)));
    this.signedIn(/^GET \/api\/jobs\/[^/]+$/, (exchange) => this.listJobs(exchange));
    this.on(/^GET \/api\/jobs\/hardware$/, (exchange) => answer(exchange, 200, HARDWARE));
    this.onJob(/^GET \/api\/jobs\/[^/]+\/(\w+)$/, (exchange, job) => answer(exchange, 200, job));
    this.onJob(/^GET \/api\/jobs\/[^/]+\/(\w+)\/logs$/, (exchange, job) => this.streamLog(exchange, job));
    this.onJob(/^POST \/api\/jobs\/[^/]+\/(\w+)\/cancel$/, (exchange, job) => {
      job.kill("CANCELED");
      answer(exchange, 200, job);
    });
  }

  create(exchange: Exchange): FakeJob {
    const request = jsonOf<JobRequest>(exchange);
    const id = this.jobs.length.toString(16).padStart(24, "0");
    const root = join(this.scratch, "jobs", id);
    const mounts = new Map(request.volumes.map((volume) => [volume.mountPath, this.mount(volume, root)]));
    const [program = "", ...args] = request.command.map((word) => mounts.get(word) ?? word);
    const child = spawn(program, args, { env: { ...this.image(root), ...request.secrets }, detached: true });
    const job: FakeJob = {
      ...request,
      id,
      status: { stage: "RUNNING" },
      log: [`===== Job started at ${new Date().toISOString()} =====`],
      kill(stage, message) {
        if (job.status.stage !== "RUNNING") return;
        job.status = { stage, message };
        if (child.pid && child.exitCode === null) process.kill(-child.pid, "SIGKILL");
      },
    };
    for (const input of [child.stdout, child.stderr])
      createInterface({ input }).on("line", (line) => job.log.push(line));
    const limit = setTimeout(() => job.kill("ERROR", "Job timeout"), 1000 * request.timeoutSeconds);
    const closed = once(child, "close").then(([code]) => {
      clearTimeout(limit);
      job.kill(
        code === 0 ? "COMPLETED" : "ERROR",
        code === 0 ? undefined : `Job failed with exit code: ${code}`,
      );
    });
    this.endings.push(closed);
    this.jobs.push(job);
    return job;
  }

  override async start(): Promise<void> {
    await super.start();
    onTestFinished(async () => {
      for (const job of this.jobs) job.kill("DELETED");
      await Promise.all(this.endings);
    });
  }

  /** In pages, the first of which holds only another program's job. */
  private listJobs(exchange: Exchange): void {
    if (exchange.query.has("cursor")) return void answer(exchange, 200, this.jobs);
    exchange.response.setHeader("link", `<${this.url}/api/jobs/${USER}?cursor=1>; rel="next"`);
    answer(exchange, 200, [{ id: "f".repeat(24) }]);
  }

  private onJob(pattern: RegExp, handle: (exchange: Exchange, job: FakeJob) => unknown): void {
    this.signedIn(pattern, (exchange, id) => {
      const job = this.jobs.find((each) => each.id === id);
      return job ? handle(exchange, job) : answer(exchange, 404, { error: "Job not found" });
    });
  }

  private mount({ type, source, revision = "", mountPath }: Volume, root: string): string {
    if (type === "bucket") return this.buckets.get(source)?.folder ?? "/no/such/bucket";
    const folder = join(root, mountPath);
    for (const [path, content] of this.datasets.get(source)?.commits.get(revision) ?? [])
      put(folder, path, content);
    return folder;
  }

  private image(root: string): NodeJS.ProcessEnv {
    const script = `#!/bin/sh
if [ "$2" = pip ]; then for last; do :; done; exec sed 's/^/pip would install /' "$last"; fi
exec ${quote(this.python)} "$@"`;
    const python = put(root, "bin/python", script);
    chmodSync(python, 0o755);
    mkdirSync(join(root, "tmp"));
    const { PATH, PYTHONPYCACHEPREFIX } = process.env;
    return {
      PATH: `${dirname(python)}${delimiter}${PATH}`,
      HOME: root,
      TMPDIR: join(root, "tmp"),
      PYTHONPYCACHEPREFIX,
    };
  }

  /** Server-sent events, from the log's start on every connection. */
  private async streamLog({ response }: Exchange, job: FakeJob): Promise<void> {
    const connections = (this.connections.get(job) ?? 0) + 1;
    this.connections.set(job, connections);
    response.writeHead(200, { "content-type": "text/event-stream" }).write(": keep-alive\n\n");
    for (let sent = 0; !response.destroyed; ) {
      const isRunning = job.status.stage === "RUNNING";
      if (sent < job.log.length) {
        const event = `data: ${JSON.stringify({ data: job.log[sent], timestamp: new Date().toISOString() })}\n\n`;
        if (isRunning && sent >= connections * this.linesPerConnection) {
          response.write(event.slice(0, 20));
          return void (connections % 2 ? response.end() : response.destroy());
        }
        response.write(event);
        sent++;
      } else if (isRunning) await sleep(50);
      else return void response.end();
    }
  }
}
