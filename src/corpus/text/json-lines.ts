import { InputError } from "../../core/errors";
import { isObject, type JsonObject } from "../../files/read";
import { MAX_CHARACTERS, type Piece } from "./pieces";

/** Gives the text under `field` in each line as one document. */
export async function* jsonDocuments(
  file: string,
  chunks: AsyncIterable<string>,
  field: string,
): AsyncGenerator<Piece[]> {
  let number = 0;
  const read = (line: string): Piece[] => {
    number++;
    return line.trim() ? [{ text: textOf(line, field, `${file}, line ${number}`), first: true }] : [];
  };
  let held = "";
  for await (const chunk of chunks) {
    const lines = chunk.split("\n");
    lines[0] = held + lines[0];
    held = lines.pop() ?? "";
    yield lines.flatMap(read);
    if (held.length > MAX_CHARACTERS) {
      throw new InputError(
        `${file}, line ${number + 1} is longer than ${MAX_CHARACTERS} characters. ${ONE_A_LINE}`,
      );
    }
  }
  yield read(held);
}

const ONE_A_LINE =
  "JSON Lines has one whole object a line (`jq -c '.[]'` makes that of an array); for prose use --format text.";

function textOf(line: string, field: string, where: string): string {
  const row = parseObject(line);
  if (!row) throw new InputError(`${where} is not a JSON object, or is cut short. ${ONE_A_LINE}`);
  const value = Object.hasOwn(row, field) ? row[field] : undefined;
  if (typeof value === "string" || value === null) return value ?? "";
  const withText = Object.keys(row).filter((key) => typeof row[key] === "string");
  throw noText(where, field, withText);
}

export function noText(where: string, field: string, fieldsWithText: string[]): InputError {
  const choices = fieldsWithText.map((name) => JSON.stringify(name)).join(", ");
  return new InputError(
    `${where} has no text under ${JSON.stringify(field)}. ` +
      (choices ? `Choose with --field: ${choices}.` : "None of its fields holds plain text."),
  );
}

function parseObject(line: string): JsonObject | undefined {
  try {
    // Files joined with `cat` keep each one's byte-order mark, which trimming removes.
    const value = JSON.parse(line.trim());
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
