import { execaSync } from "execa";
import fc from "fast-check";
import { quote } from "shlex";
import { expect, it } from "vitest";

it("quotes any text so that bash reads it back as it was", () => {
  const unit = fc.constantFrom(..."'\"`$\\!*?~#;&|<>(){}[] \t\n=-%é😀a", "$(exit)", "$x");
  const texts = fc.sample(fc.string({ unit }), { seed: 1, numRuns: 500 });
  const { stdout } = execaSync("bash", ["-c", `printf '%s\\0' ${texts.map(quote).join(" ")}`]);
  expect(stdout.split("\0").slice(0, -1)).toEqual(texts);
});
