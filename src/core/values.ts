/** The kinds of value that settings take. */

import { z } from "zod";

export const Text = z.string().min(1);
export const Positive = z.number().positive();
export const Flag = z.boolean().optional();
export const Args = z.record(z.string(), z.unknown());

export const int = (least: number, most: number): z.ZodInt => z.int().min(least).max(most);

/** Text of a certain form. `what` follows "must be". */
export const matching = (form: RegExp, what: string): z.ZodString =>
  z.string().regex(form, `must be ${what}`);

/** A list that is not empty. */
export function listOf<Item extends z.ZodType>(item: Item, most?: number): z.ZodArray<Item> {
  return most ? z.array(item).min(1).max(most) : z.array(item).min(1);
}
