import { readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeEach, describe, expect, it, vi } from "vitest";
import { InputError } from "../../core/errors";
import type { Watch } from "../progress";
import { FakeHub, sha256 } from "../testing/fake-hub";
import { put, sandbox, shardBytes } from "../testing/files";
import { answer, sendBytes } from "../testing/loopback";
import { fetchHubFiles } from "./fetch-files";

const CONTENT = shardBytes(100_000);
const ANY = /^GET /;
let hub: FakeHub;
let blobs: string;

beforeEach(async () => {
  blobs = join(sandbox(), "hf/hub/datasets--lab--text/blobs");
  vi.stubEnv("HF_HUB_DISABLE_XET", "1");
  hub = new FakeHub();
  await hub.start();
  hub.commit("lab/text", { "a.bin": CONTENT, "small.txt": "a small file" });
});

async function fetchOne(name = "a.bin", watch: Watch = {}): Promise<string> {
  return (
    (await fetchHubFiles({ repo: { type: "dataset", name: "lab/text" } }, [[name]], watch)).flat()[0] ?? ""
  );
}

async function expectWhole(file: string): Promise<void> {
  expect(sha256(readFileSync(file))).toBe(sha256(CONTENT));
  expect(readdirSync(blobs)).toEqual([sha256(CONTENT)]);
}

const offsets = (): number[] => hub.store.seen.map(({ headers }) => Number(/\d+/.exec(headers.range ?? "0")));
const leavePartial = (bytes: Buffer): string => put(blobs, `${sha256(CONTENT)}.yardstick.incomplete`, bytes);

describe("a download", () => {
  it("lands in Hugging Face's cache layout, and reports its bytes", async () => {
    const onProgress = vi.fn();
    const file = await fetchOne("a.bin", { onProgress });
    await expectWhole(file);
    const commit = readFileSync(join(dirname(blobs), "refs/main"), "utf8");
    expect(file).toBe(join(dirname(blobs), "snapshots", commit, "a.bin"));
    const total = CONTENT.length;
    expect(onProgress).toHaveBeenLastCalledWith({ message: "downloading a.bin", done: total, total });
  });

  it("goes on from each cut, however many there are", async () => {
    hub.store.on(ANY, (exchange) => sendBytes(exchange, CONTENT, { stopAfter: 25_000 }));
    await expectWhole(await fetchOne());
    expect(offsets().length).toBeGreaterThan(8);
    expect(offsets().at(-1)).toBeGreaterThanOrEqual(CONTENT.length - 25_000);
  });

  it("goes on after a silence", async () => {
    vi.stubEnv("HF_HUB_DOWNLOAD_TIMEOUT", "1");
    hub.store.on(ANY, (exchange) => sendBytes(exchange, CONTENT, { stopAfter: 50_000, silent: true }), 1);
    await expectWhole(await fetchOne());
    expect(offsets().at(-1)).toBe(50_000);
  });

  it("keeps its bytes when interrupted, and the next command goes on from them", async () => {
    hub.store.on(ANY, (exchange) => sendBytes(exchange, CONTENT, { stopAfter: 50_000, silent: true }), 1);
    const stop = new AbortController();
    const onProgress: Watch["onProgress"] = ({ done }) => done === 50_000 && stop.abort();
    await expect(fetchOne("a.bin", { onProgress, signal: stop.signal })).rejects.toThrow(/abort/);
    await expectWhole(await fetchOne());
    expect(offsets()).toEqual([0, 50_000]);
  });

  it("starts over when the server ignores the range", async () => {
    leavePartial(CONTENT.subarray(0, 5000));
    hub.store.on(ANY, (exchange) => sendBytes(exchange, CONTENT, { ignoreRange: true }));
    await expectWhole(await fetchOne());
    expect(offsets()).toEqual([5000]);
  });

  it("starts over when what it resumed from was wrong", async () => {
    leavePartial(Buffer.alloc(5000, 1));
    await expectWhole(await fetchOne());
    expect(offsets()).toEqual([5000, 0]);
  });

  it.each([
    ["a.bin", shardBytes(100_000, 1)],
    ["a.bin", shardBytes(150_000)],
    ["small.txt", Buffer.from("another file")],
  ])("refuses wrong bytes for %s, and keeps none", async (name, wrong) => {
    hub.on(/\/resolve\//, (exchange) => sendBytes(exchange, wrong));
    await expect(fetchOne(name)).rejects.toThrow(/twice with the wrong hash/);
    expect(readdirSync(blobs)).toEqual([]);
  });

  it("replaces a cached file that was damaged", async () => {
    writeFileSync(realpathSync(await fetchOne()), "ten bytes!");
    await expectWhole(await fetchOne());
  });

  it.each([{ "retry-after": "1" }, { ratelimit: '"resolvers";r=0;t=1' }])(
    "waits as %j asks",
    async (headers) => {
      hub.on(/\/resolve\//, (exchange) => answer(exchange, 429, { error: "Too many requests" }, headers), 1);
      const messages: string[] = [];
      await expectWhole(await fetchOne("a.bin", { onProgress: ({ message }) => messages.push(message) }));
      expect(messages).toContain("a.bin: status 429: Too many requests; trying again in 1 s");
    },
  );

  it("gives up on a limit that does not lift", async () => {
    hub.on(ANY, (exchange) => answer(exchange, 429, {}, { "retry-after": "0" }));
    const failure = await fetchOne().catch((error: Error) => error);
    expect(failure).toBeInstanceOf(InputError);
    expect(String(failure)).toMatch(/status 429.*wait a few minutes/);
  });

  it("is done once for two commands at a time", async () => {
    hub.store.on(ANY, (exchange) => setTimeout(() => sendBytes(exchange, CONTENT), 300));
    for (const file of await Promise.all([fetchOne(), fetchOne()])) await expectWhole(file);
    expect(hub.store.seen).toHaveLength(1);
  });

  it("takes plain HTTP when Xet is offered and fails, and asks for none when it is switched off", async () => {
    const asksForXet = (): boolean => hub.seen.some(({ headers }) => headers.accept?.includes("xet"));
    await fetchOne("small.txt");
    expect(asksForXet()).toBe(false);

    vi.stubEnv("HF_HUB_DISABLE_XET", undefined);
    const offer = {
      "content-type": "application/vnd.xet-fileinfo+json",
      "x-linked-size": CONTENT.length,
      "x-xet-hash": "0".repeat(64),
      etag: '"0"',
      link: `<${hub.url}/xet/auth>; rel="xet-auth", <${hub.url}/xet/info>; rel="xet-reconstruction-info"`,
    };
    hub.on(/\/resolve\//, (exchange) => answer(exchange, 200, {}, offer), 1);
    expect(sha256(readFileSync(await fetchOne()))).toBe(sha256(CONTENT));
    expect(asksForXet()).toBe(true);
    expect(hub.seen.map(({ path }) => path)).toContain("/xet/auth");
  });
});
