import { whoAmI } from "@huggingface/hub";
import { InputError } from "../../../core/errors";
import { type Connection, connect, HubError, retrying } from "../../../corpus/hub/requests";
import { hubSettings } from "../../../corpus/hub/settings";

/** What the SDK's calls for jobs, repositories and buckets are given. */
export interface Account extends Connection {
  accessToken: string;
  namespace: string;
  signal: AbortSignal | undefined;
}

const CURES: Record<number, string> = {
  401: "Check HF_TOKEN, or run `hf auth login` again.",
  402: "Add credit on the account's billing page.",
  403: "The token needs write access and permission to manage Jobs, in that namespace.",
};

export function openAccount(namespace = "", signal?: AbortSignal): Account {
  const hub = hubSettings();
  if (hub.offline)
    throw new InputError("hf-jobs needs the network, and offline mode is on. Unset HF_HUB_OFFLINE.");
  if (!hub.token?.startsWith("hf_")) {
    throw new InputError("hf-jobs needs a token that starts with hf_. Set HF_TOKEN, or run `hf auth login`.");
  }
  return { ...connect(hub, signal), accessToken: hub.token, namespace, signal };
}

export async function ownNamespace(signal: AbortSignal): Promise<string> {
  const account = openAccount("", signal);
  return (await ask("sign in", account, () => whoAmI(account))).name;
}

/** Makes a request that is safe to repeat. A lasting failure becomes an InputError that says what was tried. */
export function ask<T>(what: string, { signal }: Account, request: () => Promise<T>): Promise<T> {
  return retrying({ signal }, request).catch((error: unknown) => Promise.reject(explained(what, error)));
}

export function explained(what: string, error: unknown): unknown {
  if (!(error instanceof HubError)) return error;
  const cure = error.retryable ? "Run the command again." : "Check the `hfJobs` settings in study.json.";
  return new InputError(
    `Could not ${what} on Hugging Face (${error.message}). ${CURES[error.status] ?? cure}`,
  );
}
