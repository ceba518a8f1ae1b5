import { expect, test } from "vitest";
import { summarizeSavings } from "../stats/savings";
import type { Interval, Savings } from "../stats/types";
import { syntheticResults } from "../store/testing/synthetic";
import { memoryCost, speedCost } from "./costs";

const savings = summarizeSavings(syntheticResults())[0] as Savings;
const cost = (candidate: number) => ({ reference: 1, candidate, change: candidate - 1 });

test.each<[number, Interval | null, boolean, string, string]>([
  [0.2, [-0.81, -0.79], true, "80% lower", "tokens/s (95%: -81.0% to -79.0%); a token takes 5 times as long"],
  [1.5, [0.4, 0.6], true, "50% higher", "tokens/s (95%: +40.0% to +60.0%)"],
  [0.4, [-0.9, 0.7], false, "no clear change", "tokens/s (95%: -90.0% to +70.0%)"],
  [0.4, null, false, "60% lower, in one run", "tokens/s (no interval)"],
  [0.944, [-0.057, -0.046], true, "5.6% lower", "tokens/s (95%: -5.7% to -4.6%)"],
])("a speed of %d is claimed only as far as its interval allows", (ratio, ci95, differs, value, note) => {
  const tokensPerSecond = { ...cost(ratio), ci95, differs, device: "H100" };
  expect(speedCost({ ...savings, tokensPerSecond, stepMs: null })).toEqual({ value, note });
});

test("a slow optimizer step stands beside the speed", () => {
  const stepMs = { ...cost(4.8), model: "gpt-124m", device: "H100" };
  expect(speedCost({ ...savings, stepMs })?.note).toContain("the optimizer's step alone is 4.8 times slower");
});

test("a smaller model leads with its peak, not with its equal bytes per parameter", () => {
  const peakBytes = { ...cost(0.5), model: "gpt-30m", batch: 8, context: 1024, device: "H100" };
  expect(memoryCost({ ...savings, bytesPerParameter: cost(1), peakBytes })).toEqual({
    value: "50% less",
    note: "at the peak; the same per parameter",
  });
});
