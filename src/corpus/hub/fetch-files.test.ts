import { readdirSync, readFileSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { HUB_URL } from "@huggingface/hub";
import { beforeEach, describe, expect, it, vi } from "vitest";
import { lacks } from "../../testing/needs";
import { prepareCorpus } from "../prepare";
import { fineWeb } from "../source";
import { FakeHub, sha256, TOKEN } from "../testing/fake-hub";
import { put, sandbox, shardBytes } from "../testing/files";
import { answer } from "../testing/loopback";
import { fetchHubFiles } from "./fetch-files";

let hub: FakeHub;
let folder: string;

async function fetchAll(names: string[], name = "lab/text", revision?: string): Promise<string[]> {
  return (await fetchHubFiles({ repo: { type: "dataset", name }, revision }, [names], {})).flat();
}

const textsOf = (files: string[]): string[] => files.map((file) => readFileSync(file, "utf8"));

describe("files of a dataset", () => {
  beforeEach(async () => {
    folder = sandbox();
    hub = new FakeHub();
    await hub.start();
    hub.commit("lab/text", { "en/1.txt": "one", "en/2 #?.txt": "two", "big.bin": shardBytes(5000) });
  });

  it("gives a hundred FineWeb shards in order, with their hashes", async () => {
    const nameOf = (n: number): string => `fineweb_${n ? "train" : "val"}_${String(n).padStart(6, "0")}.bin`;
    const shards = Array.from({ length: 104 }, (_, n) => shardBytes(600, n));
    hub.commit("kjj0/fineweb10B-gpt2", Object.fromEntries(shards.map((bytes, n) => [nameOf(n), bytes])));
    const { val, train } = await prepareCorpus(fineWeb(100), { baseDir: folder });
    expect([val, ...train].map((shard) => [basename(shard.path), shard.sha256, shard.tokens])).toEqual(
      shards.slice(0, 101).map((bytes, n) => [nameOf(n), sha256(bytes), 600]),
    );
  });

  it("follows a branch that has moved, and keeps to a commit that is named", async () => {
    const first = hub.datasets.get("lab/text")?.head;
    expect(textsOf(await fetchAll(["en/*.txt"]))).toEqual(["one", "two"]);
    hub.commit("lab/text", { "en/1.txt": "new" });
    expect(textsOf(await fetchAll(["en/*.txt"]))).toEqual(["new", "two"]);
    expect(textsOf(await fetchAll(["en/1.txt"], "lab/text", first))).toEqual(["one"]);
  });

  it("names what is wrong before it downloads anything", async () => {
    await expect(fetchAll(["big.bin", "bog.bin"])).rejects.toThrow("no file bog.bin. The nearest is big.bin");
    await expect(fetchAll(["de/1.txt"])).rejects.toThrow(/status 404: Entry not found/);
    await expect(fetchAll(["big.bin"], "lab/text", "v2")).rejects.toThrow(/status 404.*revision \(v2\)/);
    await expect(fetchAll(["big.bin"], "lab/other")).rejects.toThrow(/status 401.*set HF_TOKEN/);
    await expect(fetchAll(["../big.bin"])).rejects.toThrow("is not a name inside lab/text");
    expect(hub.store.seen).toEqual([]);
  });

  it("explains a gated dataset, whose hashes are hidden", async () => {
    const hidden = [{ type: "file", path: "big.bin", size: 9, lfs: { oid: "*".repeat(64) } }];
    hub.on(/\/tree\//, (exchange) => answer(exchange, 200, hidden));
    await expect(fetchAll(["big.bin"])).rejects.toThrow(/accept its terms/);
  });

  it.each(["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "the login's file"])(
    "sends the token of %s to the hub and nowhere else",
    async (from) => {
      hub.commit("lab/text", {}).private = true;
      if (from.endsWith("TOKEN")) vi.stubEnv(from, TOKEN);
      else put(folder, "hf/token", `${TOKEN}\n`);
      await fetchAll(["big.bin"]);
      expect(new Set(hub.store.seen.map(({ headers }) => headers.authorization))).toEqual(
        new Set([undefined]),
      );
      const written = readdirSync(folder, { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile() && entry.name !== "token")
        .map((entry) => join(entry.parentPath, entry.name));
      expect(textsOf(written).join()).not.toContain(TOKEN);
    },
  );

  it("keeps the token out of its messages", async () => {
    vi.stubEnv("HF_TOKEN", TOKEN);
    hub.on(/^GET /, (exchange) => answer(exchange, 401, { error: `No: ${exchange.headers.authorization}` }));
    await expect(fetchAll(["big.bin"])).rejects.toThrow("No: Bearer [token]");
    vi.stubEnv("HF_TOKEN", `${TOKEN}\nmore`);
    await expect(fetchAll(["big.bin"])).rejects.toThrow(/^HF_TOKEN holds a space[^_]*$/);
  });

  it("fetches a public file with an expired token, and blames the token for a private one", async () => {
    put(folder, "hf/token", "hf_expired");
    expect(readFileSync((await fetchAll(["big.bin"]))[0] ?? "")).toEqual(shardBytes(5000));
    hub.commit("lab/text", {}).private = true;
    await expect(fetchAll(["en/1.txt"])).rejects.toThrow(/Invalid credentials.*has not expired/);
  });

  it("sends no token under HF_HUB_DISABLE_IMPLICIT_TOKEN", async () => {
    vi.stubEnv("HF_TOKEN", TOKEN);
    vi.stubEnv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
    await fetchAll(["big.bin"]);
    hub.commit("lab/text", {}).private = true;
    await expect(fetchAll(["en/1.txt"])).rejects.toThrow("unset HF_HUB_DISABLE_IMPLICIT_TOKEN");
    expect(hub.seen.filter(({ headers }) => headers.authorization)).toEqual([]);
  });

  it("checks a blob that links into huggingface_hub's shared store by its own name", async () => {
    const online = await fetchAll(["big.bin"]);
    const blob = realpathSync(online[0] ?? "");
    const store = (bytes: Buffer) => put(folder, `hf/hub/blobs/ab/${"ab".repeat(32)}`, bytes);
    rmSync(blob);
    symlinkSync(relative(dirname(blob), store(shardBytes(5000))), blob);
    vi.stubEnv("HF_HUB_OFFLINE", "1");
    expect(await fetchAll(["big.bin"])).toEqual(online);
    store(shardBytes(4000));
    await expect(fetchAll(["big.bin"])).rejects.toThrow("no whole copy of big.bin");
  });

  it("prefers HF_HUB_CACHE to HF_HOME", async () => {
    vi.stubEnv("HF_HUB_CACHE", join(folder, "elsewhere"));
    expect((await fetchAll(["big.bin"]))[0]).toContain(join(folder, "elsewhere/datasets--lab--text"));
  });

  it("asks nothing in offline mode, and does not take some files for all", async () => {
    const online = await fetchAll(["en/1.txt"]);
    hub.seen.length = 0;
    vi.stubEnv("HF_HUB_OFFLINE", "TRUE");
    expect(await fetchAll(["en/1.txt"])).toEqual(online);
    expect(await fetchAll(["en/1*"])).toEqual(online);
    await expect(fetchAll(["en/*.txt"])).rejects.toThrow(/Offline mode.*no whole copy of en\/2/);
    expect(hub.seen).toEqual([]);
  });

  it("uses the cache when the hub is down", async () => {
    const online = await fetchAll(["big.bin"]);
    hub.on(/^GET /, ({ response }) => response.destroy());
    expect(await fetchAll(["big.bin"])).toEqual(online);
  });
});

it("fetches a file from the real hub", async ({ skip }) => {
  const config = `${process.env.HF_ENDPOINT ?? HUB_URL}/openai-community/gpt2/resolve/main/config.json`;
  const reply = await fetch(config, { method: "HEAD", signal: AbortSignal.timeout(10_000) }).catch(
    () => null,
  );
  if (lacks("a way to the Hugging Face hub", reply?.ok)) skip();
  sandbox();
  const repo = { type: "model", name: "openai-community/gpt2" } as const;
  const [merges = ""] = textsOf((await fetchHubFiles({ repo }, [["merges.txt"]], {})).flat());
  expect(merges.trimEnd().split("\n")).toHaveLength(50_001);
});
