import { paddedRange } from "./layout";
import type { Thinned } from "./thin";

/** A curve's rarest values may leave the frame, or one tall spike would flatten all curves. */
const FRAMED_SHARE = 0.95;

/** A y range for each curve up to its onset of divergence, with some room to see a diverged one climb. */
export function healthyRange(lines: Thinned[], onsets: (number | undefined)[]): [number, number] {
  const before = ({ x, y }: Thinned, end = Infinity) =>
    y.filter((value, place): value is number => value !== null && (x[place] as number) < end);
  const healthy = lines.map((line, place) => before(line, onsets[place]));
  const [bottom, top] = usualRange(healthy.flat().length > 0 ? healthy : lines.map((line) => before(line)));
  return [bottom, onsets.some((onset) => onset !== undefined) ? top + (top - bottom) / 4 : top];
}

/** A y range that holds each curve's start and all its values but those far above the rest. */
function usualRange(curves: number[][]): [number, number] {
  const usual = curves.flatMap((values) => {
    const sorted = values.toSorted((a, b) => a - b);
    return [
      values[0] ?? [],
      sorted[0] ?? [],
      sorted[Math.floor((sorted.length - 1) * FRAMED_SHARE)] ?? [],
    ].flat();
  });
  const [low, high] = paddedRange(usual, 0);
  const limit = high + Math.max((high - low) / 2, Math.abs(high) / 2);
  return paddedRange(
    curves.flat().filter((value) => value <= limit),
    0.04,
  );
}

export function framingNote(lines: Thinned[], [, top]: [number, number]): string | false {
  return (
    lines.some(({ y }) => y.some((value) => value !== null && value > top)) &&
    "Values far above the rest leave the frame; autoscale shows them."
  );
}
