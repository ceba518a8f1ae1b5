import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { InputError } from "../../core/errors";
import { packagePath } from "../../core/paths";
import { scratchFolder, write } from "../../testing/scratch";
import { open } from "../testing/studies";
import { parseSettings } from "./parse";
import { jsonSchema, Settings } from "./schema";

const parse = (value: unknown) => parseSettings(value, "study.json");
const mine = (optimizer: unknown) => ({ arms: ["ref", { name: "mine", optimizer }] });

describe("the schema", () => {
  it("is the one in study.schema.json (`yardstick init` writes a fresh copy)", () => {
    expect(JSON.parse(readFileSync(packagePath("study.schema.json"), "utf8"))).toEqual(jsonSchema());
  });

  it("describes every key", () => {
    const bare: string[] = [];
    JSON.stringify(jsonSchema(), (key, value) => {
      if (key === "properties") bare.push(...Object.keys(value).filter((name) => !value[name].description));
      return value;
    });
    expect(bare).toEqual([]);
  });

  it("replaces a preset's keys, but merges its recipe", () => {
    const settings = parse({ extends: "cpu", seeds: 2, recipe: { steps: 50 } });
    expect(settings).toMatchObject({
      model: "llama-tiny",
      seeds: 2,
      recipe: { steps: 50, lr: 1.5e-3 },
    });
  });
});

describe("a mistake gets its path and its cure", () => {
  it.each<[unknown, string]>([
    [{ seed: 3 }, 'seed: unknown key. Did you mean "seeds"?'],
    [{ steps: 3 }, 'steps: unknown key. It belongs inside "recipe".'],
    [{ recipe: { weight_decay: 0 } }, 'recipe.weight_decay: unknown key. Did you mean "weightDecay"?'],
    [{ recipe: { lr: "3e-4" } }, "recipe.lr: expected number, received string."],
    [{ recipe: 3, extends: "cpu" }, "recipe: expected object"],
    [{ extends: "gpus" }, 'extends: "gpus" is not known. Did you mean "gpu"?'],
    [{ model: "gpt-125m" }, 'model: "gpt-125m" is not known. Did you mean "gpt-124m"?'],
    [{ model: { file: "m.py" } }, "model.factory: is missing."],
    [{ seeds: "five" }, "seeds: expected number or array or object."],
    [{ seeds: 2.5 }, "seeds: expected int"],
    [{ seeds: [1, 1] }, "a seed is listed twice"],
    [
      { arms: ["ref", "flsh"] },
      'arms[1]: "flsh" is not a built-in name, so it needs an "optimizer". Did you mean "flash"?',
    ],
    [{ arms: [{ name: "ref", repeat: 2 }] }, 'arms[0].repeat: unknown key. Did you mean "repeats"?'],
    [{ arms: [{ name: "mine" }] }, 'arms[0]: "mine" is not a built-in name, so it needs an "optimizer".'],
    [{ arms: ["ref", "ref"] }, 'arms[1]: two arms are called "ref".'],
    [{ arms: [{ name: "a\nb", optimizer: "ref" }] }, "arms[0].name: must not hold line breaks"],
    [
      { arms: ["ref", { name: "flash", reference: "rf" }] },
      'arms[1].reference: no other arm is called "rf". Did',
    ],
    [{ arms: [{ name: "ref", timeBudgetS: [1, 2] }] }, "one for each of the 10 seeds"],
    [{ arms: ["flash_gr"] }, "gradient release cannot clip or accumulate"],
    [mine("ref"), 'arms "ref" and "mine" are the same setup'],
    [mine({ imprt: "torch.optim.SGD" }), 'arms[1].optimizer.imprt: unknown key. Did you mean "import"?'],
    [
      mine({ import: "torch.optim.SGD", arg: {} }),
      'arms[1].optimizer.arg: unknown key. Did you mean "args"?',
    ],
    [
      mine({ import: "torch.optim.SGD", scales: "fp32", args: {} }),
      "scales: does not go with the keys beside it",
    ],
    [mine({ file: "opt.py" }), "arms[1].optimizer.factory: is missing."],
    [
      mine({ momentum: "linaer" }),
      'arms[1].optimizer.momentum: "linaer" is not known. Did you mean "linear"?',
    ],
    [mine({ import: "a.B", requires: ["--index-url=x"] }), "requires[0]: must be a pip requirement"],
    [mine({ import: "a.B", requires: ["a @ git+https://me:pw@example.org/a"] }), "must not hold a password"],
    [{ probes: [{ variants: ["flash_g"] }] }, 'probes[0].variants: "flash_g" is no arm or built-in name.'],
    [{ probes: [{ variants: ["ref"], fullPrecisionHead: true }] }, "only resnet50 has one"],
    [{ corpus: { trian: "a", val: "b" } }, 'corpus.trian: unknown key. Did you mean "train"?'],
    [{ slurm: { partiton: "a" } }, 'slurm.partiton: unknown key. Did you mean "partition"?'],
    [{ order: ["ref_s10"] }, 'order: the study has no run "ref_s10".'],
    [{ format: 99, novel: true }, "format 99 is newer than this Yardstick reads"],
    [
      { seeds: 1000, arms: [..."abcdefghijk"].map((name) => ({ name, optimizer: "ref" })) },
      "11000 runs are over",
    ],
    [[], "the file: expected object"],
  ])("%j", (value, message) => {
    expect(() => parse(value)).toThrow(message);
  });

  it("whatever JSON is given", () => {
    const key = fc.constantFrom(...Object.keys(Settings.shape), "__proto__", "constructor");
    const value = fc.oneof(
      fc.jsonValue(),
      fc.array(fc.record({ name: fc.string(), optimizer: fc.jsonValue() })),
    );
    const isAnswered = (entries: [string, unknown][]) => {
      try {
        return parse(Object.fromEntries(entries)).hangTimeoutS > 0;
      } catch (error) {
        return error instanceof InputError && error.message.startsWith("study.json: ");
      }
    };
    fc.assert(fc.property(fc.array(fc.tuple(key, value), { maxLength: 2 }), isAnswered), {
      seed: 1,
      numRuns: 500,
    });
  });
});

describe("the file as people save it", () => {
  const text = '{\r\n "name": "Größe",\r\n "seeds": 3\r\n}\r\n';
  const read = (content: string | Buffer) => open(write(join(scratchFolder(), "study.json"), content));

  it.each([
    ["UTF-8 with a byte-order mark", Buffer.from(`\uFEFF${text}`)],
    ["UTF-16", Buffer.from(`\uFEFF${text}`, "utf16le")],
    ["Windows-1252", Buffer.from(text, "latin1")],
  ])("reads %s", (_, bytes) => {
    expect(read(bytes)).toMatchObject({ name: "Größe", settings: { seeds: 3 } });
  });

  it.each([
    ["a trailing comma", '{\n"seeds": 3,\n}', "not valid JSON at line 3"],
    ["a comment", '{\n// few\n"seeds": 3}', "no comments"],
    ["a key set twice", '{"recipe": {"lr": 1},\n"seeds": 3,\n"recipe": {}}', 'line 3 sets "recipe" again'],
    ["an empty file", "\n", "the file is empty"],
    ["deep nesting", `${"[".repeat(5000)}${"]".repeat(5000)}`, "nested more than 32 deep"],
    ["a huge file", " ".repeat(2 ** 20 + 1), "over the limit of 1 MiB"],
  ])("refuses %s", (_, content, message) => {
    expect(() => read(content)).toThrow(message);
  });
});
