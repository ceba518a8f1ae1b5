import fc from "fast-check";
import { expect, test } from "vitest";
import { parseCurves } from "./curve-file";
import { Damage } from "./files";

const HEADER = "step,elapsed_s,loss,lr\n";
const TEXT = `${HEADER}0,0.5,11.0,2e-06\n1,0.6,10.25,0.0004\n`;

test("every double reads back exactly, non-finite ones too", () => {
  const spell = (value: number) => String(value).replace("Infinity", "inf").replace("NaN", "nan");
  const holds = fc.property(fc.array(fc.double().map((value) => value + 0)), (values) => {
    const rows = values.map((value, step) => `${step},1,${spell(value)},${spell(value)}\n`);
    const { train, lr } = parseCurves(HEADER + rows.join(""), values.length);
    expect([[...train.values], [...lr.values]]).toEqual([values, values]);
  });
  fc.assert(holds, { seed: 1 });
});

test.each([
  TEXT.replaceAll("\n", "\r\n"),
  `\xef\xbb\xbf${TEXT}`,
  `${TEXT}\n`,
  TEXT.replaceAll("\n", ",more\n"),
])("%j reads as the plain file does", (text) => expect(parseCurves(text, 2)).toEqual(parseCurves(TEXT, 2)));

test("a file cut at any byte is refused", () => {
  for (let length = 0; length < TEXT.length; length++) {
    expect(() => parseCurves(TEXT.slice(0, length), 2)).toThrow(Damage);
  }
});

test.each([
  [TEXT.replaceAll(",", ";"), "columns"],
  [TEXT.replace("10.25", ""), 'line 3 has ""'],
  [TEXT.replace("10.25", "1o.25"), 'line 3 has "1o.25"'],
  [TEXT.replace("10.25", "10,25"), "line 3 does not have the header's 4 cells"],
  [TEXT.replace(",0.0004", ""), "line 3 does not have the header's 4 cells"],
  [TEXT.replace("\n1,", "\n7,"), "line 3 is not step 1"],
  [`${TEXT}2,1,1,1\n`, "more rows"],
  [TEXT.replace("10.25", "1".repeat(5000)), "over 4096 characters"],
])("damage %# is named", (text, message) => {
  expect(() => parseCurves(text, 2)).toThrow(message);
});
