import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { groups } from "d3-array";
import { root } from "./stamp.mjs";

/** Some packages name their licence and ship no text of it. These packages hold the standard text. */
const STANDARD_TEXTS = {
  "Apache-2.0": () => licenceIn("node_modules/tslab"),
  MIT: () => licenceIn(".").replace(/^[\s\S]*?(?=Permission is)/, ""),
};

function licenceIn(folder) {
  return readdirSync(join(root, folder))
    .filter((name) => /^(licen[cs]e|notice|copying)/i.test(name))
    .map((name) => readFileSync(join(root, folder, name), "utf8").trim())
    .join("\n\n");
}

function notice(folder, files) {
  const { name, version, license } = JSON.parse(readFileSync(join(root, folder, "package.json"), "utf8"));
  const heading = `${"=".repeat(80)}\n${name} ${version} (${license ?? "see below"})\n`;
  const own = licenceIn(folder);
  if (own) return `${heading}\n${own}\n`;
  if (!STANDARD_TEXTS[license]) throw new Error(`${name} is bundled, but its licence text was not found.`);
  const sources = files.map((file) => readFileSync(join(root, file), "utf8")).join("\n");
  const holders = [...new Set(sources.match(/Copyright \d{4}.*/g))].sort().join("\n");
  return `${heading}\n${holders}\n\n${STANDARD_TEXTS[license]()}\n`;
}

/** Writes the licence of each package that one of `bundledFiles` belongs to. */
export function writeNotices(target, bundledFiles) {
  const packages = groups(
    bundledFiles.toSorted(),
    (file) => file.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0],
  );
  const notices = packages.flatMap(([folder, files]) => (folder ? notice(folder, files) : []));
  writeFileSync(target, `This folder bundles the packages below.\n\n${notices.join("\n")}`);
}
