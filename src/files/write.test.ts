import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, it } from "vitest";
import { packagePath } from "../core/paths";
import { scratchFolder, write } from "../testing/scratch";
import { refuseUnwritable, writeIfChanged } from "./write";

it.each([
  ["a write", "writeIfChanged(file, Buffer.alloc(1e6))"],
  ["a copy", "copyWhole(process.execPath, file)"],
])("keeps the old file when %s stops short", async (_, call) => {
  const folder = scratchFolder();
  const file = write(join(folder, "report.html"), "old");
  const script = `const [, module, file] = process.argv; require(module).${call}`;
  const node = [process.execPath, "-e", script, packagePath("dist/files/write.js"), file];
  // As on a nearly full disk, the first write is short and the next one fails.
  const { stderr } = await execa("sh", ["-c", 'ulimit -f 64; exec "$@"', "sh", ...node], { reject: false });
  expect(stderr).toContain(`InputError: Cannot write to ${file}`);
  expect(readFileSync(file, "utf8")).toBe("old");
  expect(readdirSync(folder)).toEqual(["report.html"]);
});

it("writes through a link, and keeps the file's mode", () => {
  const folder = scratchFolder();
  const [file, link] = [write(join(folder, "file"), "old"), join(folder, "link")];
  chmodSync(file, 0o640);
  symlinkSync(file, link);
  writeIfChanged(link, "new");
  expect([readFileSync(file, "utf8"), statSync(file).mode & 0o777]).toEqual(["new", 0o640]);
  expect(lstatSync(link).isSymbolicLink()).toBe(true);
});

it("explains a folder that Node says is missing while making it, as it does on a read-only file system", () => {
  const error = Object.assign(new Error(), { code: "ENOENT", syscall: "mkdir" });
  expect(() => refuseUnwritable("out", "--out")(error)).toThrow(/^Cannot write to out.*read-only/);
});

it("names the option that chose a place that cannot be written", () => {
  expect(() => writeIfChanged(scratchFolder(), "page", "--html")).toThrow(/a folder has that name.*--html/);
});
