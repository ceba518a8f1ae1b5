import { createHash } from "node:crypto";
import { posix } from "node:path";
import { vi } from "vitest";
import { answer, type Exchange, Loopback, sendBytes } from "./loopback";

export const TOKEN = "hf_onlyForTheLoopbackHub";

/** As on the hub, larger files are kept under their SHA-256 and served from another origin. */
const LARGE_BYTES = 2000;
const PAGE_SIZE = 40;

type Files = Map<string, Buffer>;

export interface FakeDataset {
  private: boolean;
  head: string;
  commits: Map<string, Files>;
}

export function sha256(content: Buffer): string {
  return createHash("sha256").update(content).digest("hex");
}

/** The hub's routes for reading datasets, with the statuses and headers that the real one gives. */
export class FakeHub extends Loopback {
  readonly store = new Loopback();
  readonly datasets = new Map<string, FakeDataset>();
  readonly largeFiles = new Map<string, Buffer>();

  /** Also points HF_ENDPOINT here. */
  override async start(): Promise<void> {
    await Promise.all([super.start(), this.store.start()]);
    vi.stubEnv("HF_ENDPOINT", this.url);
    this.store.on(/^GET \/(\w+)$/, (exchange, hash) => sendBytes(exchange, this.large(hash)));
    this.onRevision(/^GET \/api\/datasets\/([^/]+\/[^/]+)\/revision\/(.+)$/, (exchange, sha) =>
      answer(exchange, 200, { _id: "0", id: exchange.path, sha, lastModified: new Date().toISOString() }),
    );
    this.onRevision(/^GET \/api\/datasets\/([^/]+\/[^/]+)\/tree\/([^/]+)\/?(.*)$/, this.list);
    this.onRevision(/^GET \/datasets\/([^/]+\/[^/]+)\/resolve\/([^/]+)\/(.+)$/, this.resolve);
  }

  /** Adds a commit on `main`, and the dataset if it is new. */
  commit(name: string, files: Record<string, Buffer | string>): FakeDataset {
    const dataset = this.datasets.get(name) ?? { private: false, head: "", commits: new Map() };
    const tree: Files = new Map(dataset.commits.get(dataset.head));
    for (const [path, content] of Object.entries(files)) {
      const bytes = Buffer.from(content);
      tree.set(path, bytes);
      if (bytes.length >= LARGE_BYTES) this.largeFiles.set(sha256(bytes), bytes);
    }
    dataset.head = createHash("sha1").update(`${name} ${dataset.commits.size}`).digest("hex");
    dataset.commits.set(dataset.head, tree);
    this.datasets.set(name, dataset);
    return dataset;
  }

  large(hash: string): Buffer {
    return this.largeFiles.get(hash) ?? Buffer.alloc(0);
  }

  private onRevision(
    pattern: RegExp,
    handle: (exchange: Exchange, commit: string, files: Files, path: string) => void,
  ): void {
    this.on(pattern, (exchange, name, revision, path = "") => {
      const dataset = this.datasets.get(name);
      const signedIn = exchange.headers.authorization === `Bearer ${TOKEN}`;
      if (exchange.headers.authorization && !signedIn) {
        return answer(exchange, 401, { error: "Invalid credentials in Authorization header" });
      }
      // To a stranger, the hub does not tell a private repository from one that does not exist.
      if (!signedIn && (!dataset || dataset.private)) {
        return answer(exchange, 401, { error: "Invalid username or password." });
      }
      if (!dataset) return notFound(exchange, "RepoNotFound", "Repository not found");
      const commit = revision === "main" ? dataset.head : revision;
      const files = dataset.commits.get(commit);
      if (!files) return notFound(exchange, "RevisionNotFound", `Invalid rev id: ${revision}`);
      handle.call(this, exchange, commit, files, path);
    });
  }

  private list(exchange: Exchange, _commit: string, files: Files, folder: string): void {
    const inside = [...files].filter(([path]) => posix.dirname(path) === (folder || "."));
    if (folder && inside.length === 0) return void notFound(exchange, "EntryNotFound", "Entry not found");
    const start = Number(exchange.query.get("cursor"));
    const next = `<${this.url}${exchange.path}?cursor=${start + PAGE_SIZE}>; rel="next"`;
    const page = inside.slice(start, start + PAGE_SIZE).map(([path, content]) => ({
      type: "file",
      path,
      size: content.length,
      oid: createHash("sha1").update(`blob ${content.length}\0`).update(content).digest("hex"),
      ...(content.length >= LARGE_BYTES && { lfs: { oid: sha256(content), size: content.length } }),
    }));
    answer(exchange, 200, page, start + PAGE_SIZE < inside.length ? { link: next } : {});
  }

  private resolve(exchange: Exchange, _commit: string, files: Files, path: string): void {
    const content = files.get(path);
    if (!content) notFound(exchange, "EntryNotFound", "Entry not found");
    else if (content.length < LARGE_BYTES) sendBytes(exchange, content);
    else exchange.response.writeHead(302, { location: `${this.store.url}/${sha256(content)}` }).end();
  }
}

export function notFound(exchange: Exchange, code: string, error: string): void {
  answer(exchange, 404, { error }, { "x-error-code": code, "x-error-message": error });
}
