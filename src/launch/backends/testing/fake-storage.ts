import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { FakeHub, notFound, sha256, TOKEN } from "../../../corpus/testing/fake-hub";
import { answer, type Exchange, type Handler } from "../../../corpus/testing/loopback";

export const USER = "researcher";

export function jsonOf<T>({ body }: Exchange): T {
  return JSON.parse(body.toString());
}

function linesOf<T>({ body }: Exchange): T[] {
  return body
    .toString()
    .split("\n")
    .map((line) => JSON.parse(line));
}

/** The hub's routes for writing data sets and for buckets, as the SDK's source calls them. */
export class FakeStorage extends FakeHub {
  /** A bucket's files lie in a folder, which a job mounts. */
  readonly buckets = new Map<string, { private: boolean; folder: string }>();

  constructor(protected readonly scratch: string) {
    super();
    this.signedIn(/^GET \/api\/whoami-v2$/, (x) => answer(x, 200, { type: "user", name: USER, auth: {} }));
    this.serveDatasets();
    this.serveBuckets();
  }

  protected signedIn(pattern: RegExp, handler: Handler): void {
    this.on(pattern, (exchange, ...groups) =>
      exchange.headers.authorization === `Bearer ${TOKEN}`
        ? handler(exchange, ...groups)
        : answer(exchange, 401, { error: "Invalid username or password." }),
    );
  }

  private serveDatasets(): void {
    this.signedIn(/^POST \/api\/repos\/create$/, (exchange) => {
      const { organization, name, visibility } = jsonOf<Record<string, string>>(exchange);
      const id = `${organization}/${name}`;
      if (this.datasets.has(id))
        return answer(exchange, 409, { error: "You already created this dataset repo" });
      this.commit(id, {}).private = visibility === "private";
      answer(exchange, 200, { url: `${this.url}/datasets/${id}`, id });
    });
    this.signedIn(/^GET \/api\/datasets\/([^/]+\/[^/]+)$/, (exchange, id) =>
      answer(exchange, 200, { id, private: this.datasets.get(id)?.private }),
    );
    this.signedIn(/^POST \/api\/datasets\/.+\/preupload\/main$/, (exchange) => {
      const { files } = jsonOf<{ files: { path: string }[] }>(exchange);
      answer(exchange, 200, { files: files.map(({ path }) => ({ path, uploadMode: "lfs" })) });
    });
    this.signedIn(/^POST \/datasets\/.+\.git\/info\/lfs\/objects\/batch$/, (exchange) => {
      const objects = jsonOf<{ objects: { oid: string }[] }>(exchange).objects.map(({ oid }) =>
        this.largeFiles.has(oid)
          ? { oid }
          : { oid, actions: { upload: { href: `${this.store.url}/${oid}` } } },
      );
      answer(exchange, 200, { transfer: "basic", objects });
    });
    this.store.on(/^PUT /, (exchange) => {
      this.largeFiles.set(sha256(exchange.body), exchange.body);
      answer(exchange, 200, {});
    });
    this.signedIn(/^POST \/api\/datasets\/(.+)\/commit\/main$/, (exchange, id) => {
      const { head, commits } = this.commit(id, {});
      for (const { key, value } of linesOf<{ key: string; value: { path: string; oid: string } }>(exchange)) {
        if (key === "lfsFile") commits.get(head)?.set(value.path, this.large(value.oid));
        if (key === "deletedFile") commits.get(head)?.delete(value.path);
      }
      answer(exchange, 200, { commitOid: head, commitUrl: `${this.url}/datasets/${id}/commit/${head}` });
    });
  }

  private serveBuckets(): void {
    const fileIn = (id: string, path: string): string => join(this.scratch, "buckets", id, path);
    this.signedIn(/^POST \/api\/buckets\/([^/]+\/[^/]+)$/, (exchange, id) => {
      if (this.buckets.has(id)) return answer(exchange, 409, { error: "You already created this bucket" });
      const folder = fileIn(id, "");
      mkdirSync(folder, { recursive: true });
      this.buckets.set(id, {
        folder,
        private: jsonOf<{ visibility: string }>(exchange).visibility === "private",
      });
      answer(exchange, 200, { url: `${this.url}/buckets/${id}`, id });
    });
    this.signedIn(/^GET \/api\/buckets\/([^/]+\/[^/]+)$/, (exchange, id) =>
      answer(exchange, 200, { id, private: this.buckets.get(id)?.private }),
    );
    this.signedIn(/^GET \/buckets\/([^/]+\/[^/]+)\/resolve\/(.+)$/, (exchange, id, path) => {
      if (!existsSync(fileIn(id, path))) return notFound(exchange, "EntryNotFound", "Entry not found");
      const content = readFileSync(fileIn(id, path));
      this.largeFiles.set(sha256(content), content);
      exchange.response.writeHead(302, { location: `${this.store.url}/${sha256(content)}` }).end();
    });
    this.signedIn(/^POST \/api\/buckets\/(.+)\/batch$/, (exchange, id) => {
      for (const { path } of linesOf<{ path: string }>(exchange)) rmSync(fileIn(id, path), { force: true });
      answer(exchange, 200, { failed: [] });
    });
  }
}
