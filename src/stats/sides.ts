import type { Sides } from "./types";

export type Side = keyof Sides<unknown>;

export function mapSides<T, U>(sides: Sides<T>, convert: (value: T, side: Side) => U): Sides<U> {
  return {
    reference: convert(sides.reference, "reference"),
    candidate: convert(sides.candidate, "candidate"),
  };
}

export function bothSides<T>(sides: Sides<T[]>): T[] {
  return [...sides.reference, ...sides.candidate];
}

export const SIDES = ["reference", "candidate"] as const;

export const otherSide = (side: Side): Side => (side === "reference" ? "candidate" : "reference");
