import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../../core/errors";
import type { HubSettings } from "./settings";

const MAX_TRIES = 6;
const FIRST_PAUSE_MS = 250;
/** The hub counts requests in windows of five minutes. */
const LONGEST_PAUSE_MS = 310_000;

/** A refusal, or a request that got no whole answer (`status` is 0). The message never holds the token. */
export class HubError extends Error {
  constructor(
    message: string,
    readonly status = 0,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }

  /** Whether the same request may succeed later. */
  get retryable(): boolean {
    return [0, 408, 429].includes(this.status) || this.status >= 500;
  }
}

/** What every call into @huggingface/hub is given. */
export type Connection = { hubUrl: string; fetch: typeof fetch };

export const either = (...signals: (AbortSignal | null | undefined)[]): AbortSignal =>
  AbortSignal.any(signals.filter((signal) => signal != null));

/** Node 20 collects an `AbortSignal.timeout` that only `AbortSignal.any` refers to, and it then never fires. */
export function timeout(ms: number): AbortSignal {
  const controller = new AbortController();
  setTimeout(() => controller.abort(), ms).unref();
  return controller.signal;
}

/**
 * The SDK is never given the token, as it would send it on to a download's CDN. This fetch adds it for the
 * hub's own origin alone (a redirect elsewhere drops it), and throws a `HubError` on a refusal.
 */
export function connect({ url, token }: HubSettings, signal?: AbortSignal): Connection {
  const send: typeof fetch = async (input, init) => {
    const headers = new Headers(init?.headers);
    const toHub = new URL(input instanceof Request ? input.url : input).origin === new URL(url).origin;
    if (token && toHub && !headers.has("authorization")) headers.set("authorization", `Bearer ${token}`);
    const response = await fetch(input, { ...init, headers, signal: either(signal, init?.signal) });
    if (response.ok) return response;
    throw await readRefusal(response, token);
  };
  return { hubUrl: url, fetch: send };
}

/**
 * For downloads. Login tokens expire, and the hub may then refuse even a public file, so a request that gets
 * a 401 is made again without the token. If that fails too, the first refusal is the one to explain.
 */
export function connectToRead(hub: HubSettings, signal?: AbortSignal): Connection {
  const [signedIn, anonymous] = [connect(hub, signal), connect({ ...hub, token: undefined }, signal)];
  const send: typeof fetch = (...request) =>
    signedIn.fetch(...request).catch(async (refusal: HubError) => {
      const second = refusal.status === 401 && (await anonymous.fetch(...request).catch(unless(401)));
      return second || Promise.reject(refusal);
    });
  return hub.token && hub.implicitToken ? { ...signedIn, fetch: send } : anonymous;
}

/** For `catch`: gives nothing for one status that is expected, such as 404. */
export function unless(status: number): (error: HubError) => undefined {
  return (error) => {
    if (error.status !== status) throw error;
  };
}

async function readRefusal(response: Response, token: string | undefined): Promise<HubError> {
  const { status, headers } = response;
  const detail = headers.get("x-error-message") ?? Object(await response.json().catch(() => {})).error;
  const reason =
    typeof detail === "string" ? `: ${token ? detail.replaceAll(token, "[token]") : detail}` : "";
  // The hub's own header is `RateLimit: "api";r=0;t=55`.
  const reset = status === 429 ? /\bt=(\d+)/.exec(headers.get("ratelimit") ?? "")?.[1] : undefined;
  const ms = 1000 * Number(headers.get("retry-after") ?? reset);
  return new HubError(`status ${status}${reason}`, status, ms >= 0 ? ms : undefined);
}

/** Whatever failed in a request: fetch, a body that is cut off, or a proxy's page in place of JSON. */
export function asHubError(error: unknown): HubError {
  if (error instanceof HubError) return error;
  const { cause, message, code } = Object(error);
  // fetch itself says only "fetch failed" or "terminated".
  if (cause) return asHubError(cause);
  if (error instanceof SyntaxError) return new HubError("its answer is not JSON");
  return new HubError(message || `${code ?? error}`);
}

interface RetryOptions {
  signal?: AbortSignal;
  onPause?: (error: HubError, ms: number) => void;
  /** A try that has raised this to a new height does not count against the limit. */
  progress?: () => number;
}

/** Tries again after retryable failures, with growing pauses or the pause that the hub asks for. */
export async function retrying<T>(options: RetryOptions, attempt: () => Promise<T>): Promise<T> {
  const { signal, onPause, progress = () => 0 } = options;
  for (let failures = 0, furthest = progress(); ; failures++) {
    try {
      return await attempt();
    } catch (thrown) {
      signal?.throwIfAborted();
      // These are faults of this machine's disk.
      if (thrown instanceof InputError || Object(thrown).syscall) throw thrown;
      const error = asHubError(thrown);
      if (progress() > furthest) [failures, furthest] = [0, progress()];
      if (!error.retryable || failures + 1 >= MAX_TRIES) throw error;
      const ms = Math.min(error.retryAfterMs ?? FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS);
      onPause?.(error, ms);
      await sleep(ms, undefined, { signal });
    }
  }
}
