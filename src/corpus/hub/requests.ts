import { setTimeout as sleep } from "node:timers/promises";
import type { HubSettings } from "./settings";

const MAX_TRIES = 6;
const FIRST_PAUSE_MS = 250;
/** The hub counts requests in windows of five minutes. */
const LONGEST_PAUSE_MS = 310_000;

/** A request that got no answer (`status` is undefined) or a refusal. The message never holds the token. */
export class HubError extends Error {
  override readonly name = "HubError";

  constructor(
    message: string,
    readonly status?: number,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }

  /** Whether the same request may succeed later. */
  get retryable(): boolean {
    return this.status === undefined || this.status === 408 || this.status === 429 || this.status >= 500;
  }
}

/** What every call into @huggingface/hub is given. */
export interface Connection {
  hubUrl: string;
  fetch: typeof fetch;
}

export const either = (...signals: (AbortSignal | null | undefined)[]): AbortSignal =>
  AbortSignal.any(signals.filter((signal) => signal != null));

/**
 * The SDK is never given the token, as it would send it on to a download's CDN. This fetch adds it for the
 * hub's own origin alone (a redirect elsewhere drops it), and throws a `HubError` on any failure.
 */
export function connect(hub: HubSettings, signal?: AbortSignal): Connection {
  const origin = new URL(hub.url).origin;
  return {
    hubUrl: hub.url,
    async fetch(input, init) {
      const headers = new Headers(init?.headers);
      const toHub = new URL(input instanceof Request ? input.url : input).origin === origin;
      if (hub.token && toHub && !headers.has("authorization")) {
        headers.set("authorization", `Bearer ${hub.token}`);
      }
      const request = { ...init, headers, signal: either(signal, init?.signal) };
      const response = await fetch(input, request).catch((error: unknown) => {
        signal?.throwIfAborted();
        throw new HubError(redact(causeOf(error), hub));
      });
      if (response.ok) return response;
      throw new HubError(redact(await explain(response), hub), response.status, retryAfter(response));
    },
  };
}

/**
 * For downloads. Login tokens expire, and the hub may then refuse even a public file, so a request that gets
 * a 401 is made again without the token. If that fails too, the first refusal is the one to explain.
 */
export function connectToRead(hub: HubSettings, signal?: AbortSignal): Connection {
  const anonymous = connect({ ...hub, token: undefined }, signal);
  if (!hub.token || !hub.implicitToken) return anonymous;
  const signedIn = connect(hub, signal);
  const isUnauthorized = (error: unknown) => error instanceof HubError && error.status === 401;
  return {
    hubUrl: hub.url,
    fetch: (...request) =>
      signedIn.fetch(...request).catch((first: unknown) => {
        if (!isUnauthorized(first)) throw first;
        return anonymous.fetch(...request).catch((second: unknown) => {
          throw isUnauthorized(second) ? first : second;
        });
      }),
  };
}

export function redact(text: string, { token }: HubSettings): string {
  return token ? text.replaceAll(token, "[token]") : text;
}

/** The innermost message: fetch itself says only "fetch failed" or "terminated". */
export function causeOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.cause ? causeOf(error.cause) : error.message || String((error as NodeJS.ErrnoException).code);
}

async function explain(response: Response): Promise<string> {
  const body = (await response.json().catch(() => undefined)) as { error?: unknown } | undefined;
  const detail = response.headers.get("x-error-message") ?? body?.error;
  return typeof detail === "string" ? `status ${response.status}: ${detail}` : `status ${response.status}`;
}

/** From `Retry-After`, or the `t=` of the hub's `RateLimit: "api";r=0;t=55`. */
function retryAfter({ status, headers }: Response): number | undefined {
  const reset = status === 429 ? /\bt=(\d+)/.exec(headers.get("ratelimit") ?? "")?.[1] : undefined;
  const seconds = Number(headers.get("retry-after") ?? reset);
  return Number.isFinite(seconds) ? 1000 * seconds : undefined;
}

interface RetryOptions {
  signal?: AbortSignal;
  onPause?: (error: HubError, ms: number) => void;
  /** Asked after each failure. A try that got somewhere does not count against the limit. */
  advanced?: () => boolean;
}

/** Tries again after retryable failures, with growing pauses or the pause that the hub asks for. */
export async function retrying<T>(options: RetryOptions, attempt: () => Promise<T>): Promise<T> {
  for (let failures = 0; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      options.signal?.throwIfAborted();
      if (!(error instanceof HubError && error.retryable)) throw error;
      if (options.advanced?.()) failures = 0;
      if (failures + 1 >= MAX_TRIES) throw error;
      const ms = Math.min(error.retryAfterMs ?? FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS);
      options.onPause?.(error, ms);
      await sleep(ms, undefined, { signal: options.signal });
    }
  }
}
