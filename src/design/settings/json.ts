import { InputError } from "../../core/errors";
import { digest } from "../../core/identity";
import type { JsonObject } from "../../files/read";
import { readText } from "../../files/text";

const MAX_BYTES = 2 ** 20;
const MAX_DEPTH = 32;

/** A string with the colon that makes it a key, or a bracket. */
const TOKEN = /("(?:[^"\\]|\\.)*")(\s*:)?|[{}[\]]/g;

const lineAt = (text: string, position: number): number => text.slice(0, position).split("\n").length;

function findSyntaxProblem(text: string): string | undefined {
  if (text.trim() === "") return 'the file is empty. Write {"extends": "cpu"} to start.';
  try {
    JSON.parse(text);
  } catch (error) {
    const said = (error as SyntaxError).message.replace(/\s+/g, " ");
    const [, cause = said, position] =
      /^(.*?)(?:(?: in JSON)? at position (\d+).*| is not valid JSON)$/.exec(said) ?? [];
    const place = position ? ` at line ${lineAt(text, Number(position))}` : "";
    return `not valid JSON${place} (${cause}). JSON takes double quotes, and no comments or trailing commas.`;
  }
}

/** `JSON.parse` keeps the last of two equal keys in silence, which would drop a setting. */
function findStructureProblem(text: string): string | undefined {
  const open: Set<string>[] = [];
  for (const { 0: token, 1: literal, 2: colon, index } of text.matchAll(TOKEN)) {
    if ("{[".includes(token) && open.push(new Set()) > MAX_DEPTH)
      return `nested more than ${MAX_DEPTH} deep. Flatten it.`;
    if ("}]".includes(token)) open.pop();
    if (!literal || !colon) continue;
    const key: string = JSON.parse(literal);
    if (open.at(-1)?.has(key)) return `line ${lineAt(text, index)} sets ${literal} again. Keep one of them.`;
    open.at(-1)?.add(key);
  }
}

/** The value in a JSON file that a person edits. */
export function readEditedJson(file: string): unknown {
  const text = readText(file, MAX_BYTES);
  const problem = findSyntaxProblem(text) ?? findStructureProblem(text);
  if (problem) throw new InputError(`${file}: ${problem}`);
  return JSON.parse(text);
}

/** The `#` in the comment becomes a digest, which shows whether a person has edited the file since. */
export function stamped({ $comment, ...content }: JsonObject, comment: string): JsonObject {
  return { $comment: comment.replace("#", digest(content)), ...content };
}

export const isStamped = (written: unknown, comment: string): boolean =>
  Object(written).$comment === stamped(Object(written), comment).$comment;
