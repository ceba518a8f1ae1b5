import { homedir } from "node:os";
import { join } from "node:path";
import { HUB_URL } from "@huggingface/hub";
import { InputError } from "../../core/errors";
import { readIfPresent } from "../../files/read";
import { resolveLocal } from "../patterns";

export type HubSettings = ReturnType<typeof hubSettings>;

const local = (path: string): string => resolveLocal(path, process.cwd());
const isOn = (value = ""): boolean => /^(1|on|yes|true)$/i.test(value);

/** The environment variables of Hugging Face's own tools, read as they read them. */
export function hubSettings({ env } = process) {
  const home = local(env.HF_HOME || join(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "huggingface"));
  return {
    url: endpoint(env.HF_ENDPOINT || HUB_URL),
    token: token(env, local(env.HF_TOKEN_PATH || join(home, "token"))),
    /** Whether requests carry the token although the user has not asked for an account's service. */
    implicitToken: !isOn(env.HF_HUB_DISABLE_IMPLICIT_TOKEN),
    cacheDir: local(env.HF_HUB_CACHE || env.HUGGINGFACE_HUB_CACHE || join(home, "hub")),
    offline: [env.HF_HUB_OFFLINE, env.HF_DATASETS_OFFLINE, env.TRANSFORMERS_OFFLINE].some(isOn),
    xet: !isOn(env.HF_HUB_DISABLE_XET),
    /** A download that is silent for this long is started again from where it stopped. */
    stallMs: 1000 * (Number(env.HF_HUB_DOWNLOAD_TIMEOUT) > 0 ? Number(env.HF_HUB_DOWNLOAD_TIMEOUT) : 60),
  };
}

function endpoint(value: string): string {
  const url = URL.parse(value);
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password)
    return url.href.replace(/\/+$/, "");
  // The value is left out of the message, as it may hold a password.
  throw new InputError(`HF_ENDPOINT must be an address like ${HUB_URL}, without a user or password.`);
}

function token(env: NodeJS.ProcessEnv, file: string): string | undefined {
  const variable = ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"].find((name) => env[name]?.trim());
  const value = (variable ? env[variable] : readIfPresent(file)?.toString())?.trim() ?? "";
  // fetch would quote an invalid header value in its error.
  if (!/[^\x21-\x7e]/.test(value)) return value || undefined;
  const fault = "holds a space or another character that no token has. Copy it again.";
  throw new InputError(`${variable ?? file} ${fault}`);
}
