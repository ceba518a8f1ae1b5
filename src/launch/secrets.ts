import { readFileSync } from "node:fs";
import { packagePath } from "../core/paths";
import type { Workload } from "../core/plan";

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
export function environmentFor(workload: Workload): NodeJS.ProcessEnv {
  const entries = Object.entries(process.env);
  return Object.fromEntries(entries.filter((entry) => workload === "command" || !isSecret(entry)));
}

/** Another program's output, without the environment's secrets and the credentials in URLs. */
export function redact(text: string): string {
  const secrets = Object.entries(process.env).filter(isSecret);
  const plain = secrets.reduce((rest, [, value = ""]) => rest.replaceAll(value, "***"), text);
  return plain.replace(/:\/\/[^/\s@]+@/g, "://***@");
}
