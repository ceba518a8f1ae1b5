import { InvalidArgumentError } from "commander";

/** Reads a flag's value. `wanted` follows "Give". */
export function numberFlag(isValid: (value: number) => boolean, wanted: string): (text: string) => number {
  return (text) => {
    if (text.trim() !== "" && Number.isFinite(Number(text)) && isValid(Number(text))) return Number(text);
    throw new InvalidArgumentError(`Give ${wanted}.`);
  };
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  const isValid = (value: number) => Number.isInteger(value) && value >= least && value <= most;
  return numberFlag(isValid, `a whole number from ${least} to ${most}`);
}
