"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.HubError = void 0;
exports.connect = connect;
exports.redact = redact;
exports.causeOf = causeOf;
exports.retrying = retrying;
const promises_1 = require("node:timers/promises");
const MAX_TRIES = 6;
const FIRST_PAUSE_MS = 250;
/** The hub counts requests in windows of five minutes. */
const LONGEST_PAUSE_MS = 310_000;
/** A request that got no answer (`status` is undefined) or a refusal. The message never holds the token. */
class HubError extends Error {
  status;
  retryAfterMs;
  name = "HubError";
  constructor(message, status, retryAfterMs) {
    super(message);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
  /** Whether the same request may succeed later. */
  get passing() {
    return this.status === undefined || this.status === 408 || this.status === 429 || this.status >= 500;
  }
}
exports.HubError = HubError;
/**
 * The SDK is never given the token, as it would send it on to a download's CDN. This fetch adds it for the
 * hub's own origin alone (a redirect elsewhere drops it), and throws a `HubError` on any failure.
 */
function connect(hub, signal) {
  const origin = new URL(hub.url).origin;
  return {
    hubUrl: hub.url,
    async fetch(input, init) {
      const headers = new Headers(init?.headers);
      const toHub = new URL(input instanceof Request ? input.url : input).origin === origin;
      if (hub.token && toHub && !headers.has("authorization")) {
        headers.set("authorization", `Bearer ${hub.token}`);
      }
      const signals = [signal, init?.signal].filter((each) => each != null);
      const response = await fetch(input, { ...init, headers, signal: AbortSignal.any(signals) }).catch(
        (error) => {
          signal?.throwIfAborted();
          throw new HubError(redact(causeOf(error), hub));
        },
      );
      if (response.ok) return response;
      throw new HubError(redact(await explain(response), hub), response.status, retryAfter(response));
    },
  };
}
function redact(text, { token }) {
  return token ? text.replaceAll(token, "[token]") : text;
}
/** The innermost message: fetch itself says only "fetch failed" or "terminated". */
function causeOf(error) {
  if (!(error instanceof Error)) return String(error);
  return error.cause ? causeOf(error.cause) : error.message || String(error.code);
}
async function explain(response) {
  const body = await response.json().catch(() => undefined);
  const detail = response.headers.get("x-error-message") ?? body?.error;
  return typeof detail === "string" ? `status ${response.status}: ${detail}` : `status ${response.status}`;
}
/** From `Retry-After`, or the `t=` of the hub's `RateLimit: "api";r=0;t=55`. */
function retryAfter({ status, headers }) {
  const reset = status === 429 ? /\bt=(\d+)/.exec(headers.get("ratelimit") ?? "")?.[1] : undefined;
  const seconds = Number(headers.get("retry-after") ?? reset);
  return Number.isFinite(seconds) ? 1000 * seconds : undefined;
}
/** Tries again after passing failures, with growing pauses or the pause that the hub asks for. */
async function retrying(options, attempt) {
  for (let failures = 0; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      options.signal?.throwIfAborted();
      if (!(error instanceof HubError && error.passing)) throw error;
      if (options.advanced?.()) failures = 0;
      if (failures + 1 >= MAX_TRIES) throw error;
      const ms = Math.min(error.retryAfterMs ?? FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS);
      options.onPause?.(error, ms);
      await (0, promises_1.setTimeout)(ms, undefined, { signal: options.signal });
    }
  }
}
