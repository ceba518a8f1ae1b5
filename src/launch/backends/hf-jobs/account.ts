/**
 * Inputs go to a private data set and outputs to a private bucket, both of which the jobs mount.
 * So a job needs no token, and checkpoints, which are overwritten often, stay out of git's history.
 */

import { InputError } from "../../../core/errors";
import { connect, HubError, retrying } from "../../../corpus/hub/requests";
import { hubSettings } from "../../../corpus/hub/settings";

/** What the SDK's calls for jobs, repositories and buckets are given. */
export type Account = ReturnType<typeof openAccount>;

const CURES: Record<number, string> = {
  401: "Check HF_TOKEN, or run `hf auth login` again.",
  402: "Add credit on the account's billing page.",
  403: "The token needs write access and permission to manage Jobs, in that namespace.",
};

export function openAccount(namespace = "", signal?: AbortSignal) {
  const hub = hubSettings();
  if (hub.offline)
    throw new InputError("hf-jobs needs the network, and offline mode is on. Unset HF_HUB_OFFLINE.");
  if (!hub.token?.startsWith("hf_"))
    throw new InputError("hf-jobs needs a token that starts with hf_. Set HF_TOKEN, or run `hf auth login`.");
  const inputs = { type: "dataset", name: `${namespace}/yardstick-jobs` } as const;
  const outputs = { ...inputs, type: "bucket" } as const;
  /** Makes a request that is safe to repeat. A lasting failure becomes an InputError that says what was tried. */
  const ask = <T>(what: string, request: () => Promise<T>): Promise<T> =>
    retrying({ signal }, request).catch((error: unknown) => Promise.reject(explained(what, error)));
  return { ...connect(hub, signal), accessToken: hub.token, namespace, signal, inputs, outputs, ask };
}

export function explained(what: string, error: unknown): unknown {
  if (!(error instanceof HubError)) return error;
  const otherwise = error.retryable ? "Run the command again." : "Check the `hfJobs` settings in study.json.";
  const cure = CURES[error.status] ?? otherwise;
  return new InputError(`Could not ${what} on Hugging Face (${error.message}). ${cure}`);
}
