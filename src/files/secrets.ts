/** Keeps secrets out of a study: the values of secret variables, and whatever has the shape of a token. */

import { rules as scanners } from "@secretlint/secretlint-rule-preset-recommend";
import { InputError } from "../core/errors";
import { packageJson } from "../core/paths";

type Rules = { variables: { name: string; value: string }[]; inText: string[] };

/** Python reads it too. */
const RULES = packageJson<Rules>("python/yardstick/secrets.json");
const IN_TEXT = RULES.inText.map((pattern) => new RegExp(pattern, "gi"));

/** These match plain addresses and names too, and sort them out afterwards. `inText` has a URL's password. */
const LOOSE = /basicauth|database|sendgrid|comments/;

/** secretlint's patterns. Its rules do not list them, so each scans a text that notes what it is searched for. */
const SHAPES = scanners.flatMap(({ meta, create }) => {
  const patterns: RegExp[] = [];
  const content = { matchAll: (pattern: RegExp) => patterns.push(pattern) && [] };
  const scanner = create({ createTranslator: () => String } as never, { enableIDScanRule: true });
  if (!LOOSE.test(meta.id)) scanner.file?.({ content } as never);
  return patterns.filter(({ source }) => !source.includes("ACCOUNT"));
});

/** For the supervisor, which has no Node. Python is far quicker at a pattern that starts with plain text. */
export const SHAPES_FOR_PYTHON = SHAPES.map(({ source }) =>
  source.replace(/^(\(\?<!\\p\{L\}\)|\\b|\["'\]\?.*?_\?)/, "").replace(/\(\?<\w+>/g, "(?:"),
);

function isSecret([name, value = ""]: [string, string | undefined]): boolean {
  const matches = (pattern: string, text: string) => new RegExp(pattern, "i").test(text);
  return RULES.variables.some((rule) => matches(rule.name, name) && matches(rule.value, value));
}

/** A user's command gets all of the user's variables. Our own training needs no credentials. */
export function environmentFor(isExternal: boolean): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter((entry) => isExternal || !isSecret(entry)));
}

/** Another program's output, without the secrets in it. */
export function redact(text: string): string {
  const values = Object.entries(process.env).flatMap((entry) => (isSecret(entry) && entry[1]) || []);
  const plain = [...values, ...SHAPES].reduce<string>((rest, one) => rest.replaceAll(one, "***"), text);
  return plain.replace(/:\/\/[^/\s@]+@/g, "://***@");
}

/** What a text gives away, and where. A password that is a plain word or number may be there by chance. */
export function findSecret(text: string): { what: string; at: number } | null {
  for (const [name, value = ""] of Object.entries(process.env).filter(isSecret)) {
    const at = Math.max(text.indexOf(value), text.indexOf(JSON.stringify(value).slice(1, -1)));
    if (at >= 0 && !/^([a-z_]{0,15}|[\d.]{0,15}|.{0,5}|\/.*)$/i.test(value))
      return { what: `the value of ${name}`, at };
  }
  for (const pattern of [...SHAPES, ...IN_TEXT]) {
    const found = [...text.matchAll(pattern)].find(([all]) => !/xxxx|example|your|:pass(word)?@/i.test(all));
    if (found) return { what: "what looks like a token or a password", at: found.index };
  }
  return null;
}

/** Settings are copied into the plan, every record and the report. */
export function refuseSecretsIn(settings: object, place: string): void {
  const found = findSecret(JSON.stringify(settings).replaceAll('","', " "));
  if (!found) return;
  throw new InputError(
    `${place} holds ${found.what}, which would be written into the study. Have your script read it from a variable.`,
  );
}

export function refuseSecretsInSource(bytes: Buffer, file: string): void {
  const text = bytes.toString();
  const found = findSecret(text);
  if (!found) return;
  throw new InputError(
    `${file}, line ${text.slice(0, found.at).split("\n").length}, holds ${found.what}, and the study keeps a copy of that file. Have your script read the secret from a variable, or from a file that is not among the study's "files".`,
  );
}
