import { readFileSync } from "node:fs";
import { InputError } from "../core/errors";
import { packagePath } from "../core/paths";

/** Python reads it too. */
const RULE: { rules: { name: string; value: string }[]; minLength: number } = JSON.parse(
  readFileSync(packagePath("python", "yardstick", "secrets.json"), "utf8"),
);

function isSecret([name, value = ""]: [string, string | undefined]): boolean {
  const matches = (pattern: string, text: string) => new RegExp(pattern, "i").test(text);
  return (
    value.length >= RULE.minLength &&
    RULE.rules.some((rule) => matches(rule.name, name) && matches(rule.value, value))
  );
}

/** A user's command gets all of the user's variables. Our own training needs no credentials. */
export function environmentFor(isExternal: boolean): NodeJS.ProcessEnv {
  const entries = Object.entries(process.env);
  return Object.fromEntries(entries.filter((entry) => isExternal || !isSecret(entry)));
}

/** Another program's output, without the environment's secrets and the credentials in URLs. */
export function redact(text: string): string {
  const secrets = Object.entries(process.env).filter(isSecret);
  const plain = secrets.reduce((rest, [, value = ""]) => rest.replaceAll(value, "***"), text);
  return plain.replace(/:\/\/[^/\s@]+@/g, "://***@");
}

/** A shorter value may be an ordinary word, as in POSTGRES_PASSWORD=postgres. */
const MIN_REFUSED_LENGTH = 16;

/** Settings are copied into the plan, every record and the report, so they may hold no secret's value. */
export function refuseSecretsIn(settings: object, place: string): void {
  const text = JSON.stringify(settings);
  for (const [name, value = ""] of Object.entries(process.env).filter(isSecret)) {
    if (value.length < MIN_REFUSED_LENGTH || !text.includes(JSON.stringify(value).slice(1, -1))) continue;
    throw new InputError(
      `${place} holds the value of ${name}, which would be written into the study. Have your script read that variable itself.`,
    );
  }
}
