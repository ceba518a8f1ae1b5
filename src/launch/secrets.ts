const SECRET_NAME = /TOKEN$|SECRET|PASSWORD|API_KEY$/i;

/** Shorter values are switches such as `HF_HUB_DISABLE_IMPLICIT_TOKEN=1`, not secrets. */
const MIN_SECRET_LENGTH = 8;

function isSecret([name, value = ""]: [string, string | undefined]): boolean {
  return SECRET_NAME.test(name) && value.length >= MIN_SECRET_LENGTH;
}

/** Training needs no credentials, and whatever a user's code prints goes into a log that is shared. */
export function withoutSecrets(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(env).filter((entry) => !isSecret(entry)));
}

/** Another program's output, without the environment's tokens and the credentials in URLs. */
export function redact(text: string): string {
  const secrets = Object.entries(process.env).filter(isSecret);
  const plain = secrets.reduce((rest, [, value = ""]) => rest.replaceAll(value, "***"), text);
  return plain.replace(/:\/\/[^/\s@]+@/g, "://***@");
}
