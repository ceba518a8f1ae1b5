import { readFileSync, truncateSync } from "node:fs";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { InputError } from "../core/errors";
import { MAX_FILE_BYTES } from "../files/read";
import { lacksShared, sharedPath } from "../testing/needs";
import { listLog } from "./listing";
import { MAX_RUNS } from "./messages";
import { readLog } from "./read";
import { file, lines, points } from "./testing/files";

const SETTINGS = { seed: 5, numRuns: 200 };
const loss = fc.oneof(
  { weight: 9, arbitrary: fc.double({ min: 1e-9, max: 1e25, noNaN: true }) },
  fc.constant(Number.NaN),
);
const curve = fc.uniqueArray(fc.tuple(fc.nat(5000), loss), {
  minLength: 2,
  maxLength: 30,
  selector: ([step]) => step,
});

type Rows = [number, number][];
const WRITERS: ((rows: Rows) => string[])[] = [
  (rows) => ["step,loss", ...rows.map((row) => row.join(","))],
  (rows) => ["My run;", "", "STEP;Loss", ...rows.map((row) => row.join(";").replace(".", ","))],
  (rows) => ['"loss"\t"Step"', ...rows.map(([step, value]) => `"${value}"\t"${step}"`)],
  (rows) => rows.map(([step, value]) => `{"step": ${step}, "loss": ${value}}`),
  (rows) => rows.map(([step, value]) => `s:${step} trl:${value}`),
  (rows) =>
    rows.map(([step, value]) => `\u001b[1mstep:${step}/5000\u001b[0m val_loss:${value} train_time:1ms`),
];
const SAVERS: ((text: string) => Uint8Array)[] = [
  (text) => Buffer.from(text),
  (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`),
  (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\n\n")}`, "utf16le"),
  (text) => Buffer.from(text, "utf16le").swap16(),
  (text) => gzipSync(text),
];

describe("properties", () => {
  it("reads any curve the same however it is written and saved, in any order", () => {
    const property = fc.property(
      curve,
      fc.constantFrom(...WRITERS),
      fc.constantFrom(...SAVERS),
      (rows, write, save) => {
        const expected = [...new Map(rows)].sort(([a], [b]) => a - b).map((row) => row.join(":"));
        expect(Object.values(points(readLog(file(save(lines(...write(rows)))))))).toEqual([
          expected.join(" "),
        ]);
      },
    );
    fc.assert(property, SETTINGS);
  });

  it("gives no wrong point without a note, wherever a file is cut", () => {
    const rows: Rows = [1, 2, 3, 4, 5, 6].map((step) => [step * 50, Number((12.3456 - step).toFixed(4))]);
    for (const write of WRITERS) {
      const text = lines(...write(rows));
      for (let end = lines(...write(rows.slice(0, 2))).length; end < text.length; end++) {
        const log = readLog(file(text.slice(0, end)));
        const read = Object.values(points(log)).join(" ").split(" ");
        const wrong = read.filter((point) => !rows.some((row) => row.join(":") === point));
        expect(wrong.length === 0 || log.notes.length > 0, text.slice(0, end)).toBe(true);
      }
    }
  });

  it("answers any scrap with series or an InputError", () => {
    const scrap = fc.constantFrom(
      ..."step loss val_ epoch run seed 1 2.5 nan , ; : \" ' { } [ ] # - s: trl: null".split(" "),
      " ",
      "\n",
      "\n",
    );
    const property = fc.property(fc.array(scrap, { maxLength: 40, size: "max" }), (parts) => {
      let counts: number[];
      try {
        counts = readLog(file(parts.join(""))).series.map(({ steps }) => steps.length);
      } catch (error) {
        expect(error).toBeInstanceOf(InputError);
        return;
      }
      expect(Math.min(counts.length, ...counts)).toBeGreaterThan(0);
    });
    fc.assert(property, { ...SETTINGS, numRuns: 1000 });
  });
});

describe("refusals", () => {
  it("names the limit that a file is over", () => {
    const large = file("step,loss\n");
    truncateSync(large, MAX_FILE_BYTES + 1);
    expect(() => readLog(large)).toThrow(/over the limit of 256 MiB/);
    expect(() => readLog(file(`step,loss\n${"9".repeat(4_000_001)}`))).toThrow(/line 2 is over the limit/);
    expect(() => readLog(file("1\n".repeat(3_000_001)))).toThrow(/limit of 3,000,000 lines/);
    expect(() => readLog(file("3.5\n".repeat(MAX_RUNS + 1)))).toThrow(/limit of 2,000 runs/);
  });

  it.each([
    ["", /empty/],
    [Buffer.from("\u0018\0\0\0\0\0\0\0abcd\u001a\rbrain.Event:2"), /TensorBoard event file/],
    [Buffer.from("PK\u0003\u0004\u0014\0\0\0\0\0[Content_Types].xml"), /spreadsheet/],
    [gzipSync("step,loss\n1,2\n").subarray(0, 15), /gzip file is cut/],
  ])("says what a file is when it is no log", (content, message) => {
    expect(() => readLog(file(content))).toThrow(message);
  });

  it("names a missing file", () => {
    expect(() => readLog(`${file("")}.absent`)).toThrow(/log\.absent: no such file/);
  });
});

describe.skipIf(lacksShared())("real logs", () => {
  type Expected = { points: number; first: unknown[]; last: unknown[]; nan: number };

  it("match an independent parser's readings", () => {
    const text = readFileSync(sharedPath("data/curves/expected.json"), "utf8").replaceAll(
      /"nan"(?!:)/g,
      "null",
    );
    for (const [name, expected] of Object.entries<Record<string, Expected>>(JSON.parse(text))) {
      const log = readLog(sharedPath("data/curves", name));
      const wanted = Object.entries(expected).map(([name, { points, first, last }]) => ({
        name,
        points,
        first,
        last,
      }));
      expect(JSON.parse(JSON.stringify(listLog(log).series))).toMatchObject(wanted);
      expect(log.series.map(({ values }) => values.filter(Number.isNaN).length)).toEqual(
        Object.values(expected).map(({ nan }) => nan),
      );
    }
  });
});
