import { homedir } from "node:os";
import { join } from "node:path";
import { HUB_URL } from "@huggingface/hub";
import { InputError } from "../../core/errors";
import { readIfPresent } from "../../files/read";
import { resolveLocal } from "../patterns";

/** The environment variables of Hugging Face's own tools, read as they read them. */
export interface HubSettings {
  url: string;
  token: string | undefined;
  /** Whether requests carry the token although the user has not asked for an account's service. */
  implicitToken: boolean;
  cacheDir: string;
  offline: boolean;
  xet: boolean;
  /** A download that is silent for this long is started again from where it stopped. */
  stallMs: number;
}

export function hubSettings(env: NodeJS.ProcessEnv = process.env): HubSettings {
  const home = local(env.HF_HOME || join(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "huggingface"));
  return {
    url: endpoint(env.HF_ENDPOINT || HUB_URL),
    token: token(env, home),
    implicitToken: !isOn(env.HF_HUB_DISABLE_IMPLICIT_TOKEN),
    cacheDir: local(env.HF_HUB_CACHE || env.HUGGINGFACE_HUB_CACHE || join(home, "hub")),
    offline: [env.HF_HUB_OFFLINE, env.HF_DATASETS_OFFLINE, env.TRANSFORMERS_OFFLINE].some(isOn),
    xet: !isOn(env.HF_HUB_DISABLE_XET),
    stallMs: 1000 * (Number(env.HF_HUB_DOWNLOAD_TIMEOUT) > 0 ? Number(env.HF_HUB_DOWNLOAD_TIMEOUT) : 60),
  };
}

function local(path: string): string {
  return resolveLocal(path, process.cwd());
}

function isOn(value: string | undefined): boolean {
  return /^(1|on|yes|true)$/i.test(value ?? "");
}

function endpoint(value: string): string {
  const url = URL.canParse(value) ? new URL(value) : undefined;
  // The value is left out of the message, as it may hold a password.
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new InputError(`HF_ENDPOINT must be an address like ${HUB_URL}, without a user or password.`);
  }
  return url.href.replace(/\/+$/, "");
}

function token(env: NodeJS.ProcessEnv, home: string): string | undefined {
  const file = local(env.HF_TOKEN_PATH || join(home, "token"));
  const variable = ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"].find((name) => env[name]?.trim());
  const value = (variable ? env[variable] : readIfPresent(file)?.toString())?.trim() ?? "";
  // fetch would quote an invalid header value in its error.
  if (/[^\x21-\x7e]/.test(value)) {
    throw new InputError(
      `${variable ?? file} holds a space or another character that no token has. Copy it again.`,
    );
  }
  return value || undefined;
}
