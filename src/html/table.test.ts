import fc from "fast-check";
import { parse } from "papaparse";
import { expect, test } from "vitest";
import { csvLink, formatCell, renderTable, toCsv } from "./table";
import { html, scriptJson } from "./template";

const anyText = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.constantFrom("</script>", "<!--", '"a,b"\n', "#%41"),
);
const seeded = { seed: 1, numRuns: 200 };

test("text that a spreadsheet would run is quoted, and numbers are not", () => {
  const rows = [
    ["=1+1", -0.5],
    ["@x", "-55%"],
    ["-2+3", "+0.25"],
    ["=a\nb", null],
  ];
  expect(parse(toCsv({ columns: ["=name", "gap"], rows }).trim()).data).toEqual([
    ["'=name", "gap"],
    ["'=1+1", "-0.5"],
    ["'@x", "-55%"],
    ["'-2+3", "+0.25"],
    ["'=a\nb", ""],
  ]);
});

test("a download gives back any name and any number exactly", async () => {
  const check = async (text: string, value: number): Promise<void> => {
    const name = `n${text}`;
    const link = csvLink(name, { columns: ["name", "value"], rows: [[name, value]] }).markup;
    const url = link.match(/href="(.*?)"/)?.[1]?.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));
    const csv = await (await fetch(url ?? "")).text();
    const [, row] = parse<string[]>(csv, { delimiter: ",", newline: "\n" }).data;
    expect(row).toEqual([name, String(value)]);
  };
  await fc.assert(
    fc.asyncProperty(anyText, fc.double({ noNaN: true, noDefaultInfinity: true }), check),
    seeded,
  );
});

test("no text can open a tag, leave an attribute or end a script", () => {
  const check = (text: string): void => {
    expect(html`${[text]}`.markup).not.toMatch(/[<>"']/);
    expect(scriptJson(text).markup).not.toContain("<");
    expect(JSON.parse(scriptJson(text).markup)).toBe(text);
  };
  fc.assert(fc.property(anyText, check), seeded);
});

test("numbers are short, and a small one is never shown as zero", () => {
  const cells = [0, 1500, 124_475_904, 6.23251234, 3e-8, 0.00012345, null, true];
  expect(cells.map(formatCell)).toEqual([
    "0",
    "1500",
    "124,475,904",
    "6.2325",
    "3.00e-8",
    "0.00012345",
    "–",
    "yes",
  ]);
});

test("a column's numbers have the same decimals", () => {
  const { markup } = renderTable({ columns: ["loss"], rows: [[5.5], [5.54096], [11]] });
  expect(markup.match(/[\d.]+(?=<\/td>)/g)).toEqual(["5.500", "5.541", "11.000"]);
});

test("a column's whole numbers all have separators, or none has", () => {
  const { markup } = renderTable({
    columns: ["rows", "seed"],
    rows: [
      [10_645, 1234],
      [1362, 7],
    ],
  });
  expect(markup).toMatch(/>10,645<.*>1234<.*>1,362</);
});
