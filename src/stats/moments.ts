/** Callers pass at least one value. Summing offsets from the first keeps the mean of equal values exact. */
export function mean(values: ArrayLike<number> & Iterable<number>): number {
  const origin = values[0] ?? Number.NaN;
  let sum = 0;
  for (const value of values) sum += value - origin;
  return origin + sum / values.length;
}

/** The sample standard deviation (n - 1) of two or more values. */
export function standardDeviation(values: number[]): number {
  const centre = mean(values);
  // hypot neither overflows nor underflows where a sum of squares would.
  const norm = values.reduce((total, value) => Math.hypot(total, value - centre), 0);
  return norm / Math.sqrt(values.length - 1);
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return mean(sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1));
}

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function finiteOrNull(value: number): number | null {
  return Number.isFinite(value) ? value : null;
}
