import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { waitUntil, yardstick } from "../testing/command";
import { put, sandbox } from "./testing/files";

const LINES = Array.from({ length: 100 }, (_, i) => `{"body": "Article ${i}"}\n`).join("");

it("reads a pipe, and prints its counts or its manifest", async () => {
  const cwd = sandbox();
  const piped = yardstick(["corpus", "-", "--field", "body", "--val-share", "0", "--out", "a", "--json"], {
    cwd,
  });
  piped.stdin.end(LINES);
  expect(JSON.parse((await piped).stdout)).toMatchObject({
    documents: { train: 100 },
    train: [{ tokens: 300 }],
  });

  const files = [put(cwd, "train.txt", "One.\n\nTwo."), "--val", put(cwd, "val.txt", "Three.")];
  expect((await yardstick(["corpus", ...files, "--out", "b"], { cwd })).stdout.split("\n")).toEqual([
    "Training: 1 document, 7 tokens, 1 shard",
    "Validation: 1 document, 3 tokens",
    `In study.json: "corpus": ${JSON.stringify(join(cwd, "b"))}`,
  ]);
});

it("joins the fields of a repeated --field", async () => {
  const cwd = sandbox();
  const build = async (rows: string, ...flags: string[]) => {
    const args = ["corpus", ...flags, put(cwd, "a.jsonl", rows), "--val-share", "0", "--out", "a", "--force"];
    return JSON.parse((await yardstick([...args, "--json"], { cwd })).stdout);
  };
  const joined = await build(
    '{"b": "Yes.", "a": "Is it?"}\n{"a": null, "b": "No."}',
    "--field",
    "a",
    "--field",
    "b",
  );
  expect(joined).toEqual(await build('{"text": "Is it?\\nYes."}\n{"text": "No."}'));
});

it("refuses two values for an option that takes one", async () => {
  const cwd = sandbox();
  const result = await yardstick(["corpus", put(cwd, "a.txt", "Text."), "--out", "a", "--out", "b"], { cwd });
  expect(result).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("--out takes one value") });
});

it("exits with 2 on bad input", async () => {
  const cwd = sandbox();
  const result = await yardstick(["corpus", put(cwd, "a.jsonl", LINES), "--out", "a"], { cwd });
  expect(result).toMatchObject({
    exitCode: 2,
    stdout: "",
    stderr: expect.stringContaining('--field: "body"'),
  });
});

it("leaves nothing behind when interrupted while its pipe is quiet", async () => {
  const out = join(sandbox(), "out");
  const command = yardstick(["corpus", "-", "--field", "body", "--shard-tokens", "1000", "--out", out]);
  command.stdin.write(LINES.repeat(10));
  await waitUntil(() => existsSync(join(out, ".partial", "train_000001.bin")), "a shard is begun");
  command.kill("SIGINT");
  expect((await command).exitCode).toBe(130);
  expect(readdirSync(out)).toEqual([]);
});
