import { expect, test } from "vitest";
import { placeToInspect } from "./compiler";

test.each([
  ["ys.plotGap(|)", "plotGap"],
  ["ys.plotGap(|", "plotGap"],
  ["ys.plotGap(results|)", "plotGap"],
  ["ys.plotGap(results, |", "plotGap"],
  ['ys.plotGap(results, {\n  candidate: "a)|" })', "plotGap"],
  ["ys.plotGap(results, { candi|date: 1 })", "candidate"],
  ["ys.show(ys.plotGap(|))", "plotGap"],
  ["ys.show(ys.plot|Gap(results))", "plotGap"],
  ["ys.show(ys.plotGap(results), |)", "show"],
  ["ys.show(ys.plotGap(results)|", "show"],
  ["new Map(|)", "Map"],
  ["f(x); res|ults", "results"],
])("documentation at %j is that of %s", (typed, name) => {
  const code = typed.replace("|", "");
  const place = placeToInspect(code, typed.indexOf("|"));
  expect(`${/\w*$/.exec(code.slice(0, place))}${/^\w*/.exec(code.slice(place))}`).toBe(name);
});
