import { createHash } from "node:crypto";
import type { Side } from "../write-corpus";
import { HEAD_CHARACTERS } from "./pieces";

/**
 * Sends a document to the held-out side when its hash, as a number in [0, 1), is below `share`.
 * So its copies all fall on one side, and neither the order of the files nor more of them moves it.
 */
export class Split {
  private lowest = 1;
  private highest = -1;

  constructor(private readonly share: number) {}

  sideOf(text: string): Side {
    const digest = createHash("sha256").update(text.slice(0, HEAD_CHARACTERS)).digest();
    const position = digest.readUIntBE(0, 6) / 2 ** 48;
    this.lowest = Math.min(this.lowest, position);
    this.highest = Math.max(this.highest, position);
    return position < this.share ? "val" : "train";
  }

  /** Whether chance has left a side empty that was meant to get something. */
  get lopsided(): boolean {
    return this.share > 0 && this.share < 1 && (this.lowest >= this.share || this.highest < this.share);
  }

  /** The nearest split of the same documents that leaves no side empty, unless they are all the same. */
  evened(): Split | undefined {
    if (this.lowest >= this.highest) return undefined;
    return new Split(this.lowest >= this.share ? this.lowest + 2 ** -48 : this.highest);
  }
}
