import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export interface Exchange {
  method: string;
  /** Decoded, without the query. */
  path: string;
  query: URLSearchParams;
  headers: IncomingMessage["headers"];
  body: Buffer;
  response: ServerResponse;
}

/** Gets the groups that its pattern captured in `METHOD /path`. */
export type Handler = (exchange: Exchange, ...groups: string[]) => unknown;

/** An HTTP server on 127.0.0.1 that lives as long as the current test. */
export class Loopback {
  url = "";
  readonly seen: Exchange[] = [];
  private readonly routes: { pattern: RegExp; handler: Handler; times: number }[] = [];
  private readonly server = createServer((request, response) => void this.serve(request, response));

  async start(): Promise<void> {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
    onTestFinished(() => {
      this.server.close();
      this.server.closeAllConnections();
    });
  }

  /** The newest route wins, so a test can put a fault in front of the usual answer for a few `times`. */
  on(pattern: RegExp, handler: Handler, times = Number.POSITIVE_INFINITY): void {
    this.routes.unshift({ pattern, handler, times });
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { pathname, searchParams: query } = new URL(request.url ?? "/", this.url);
    const { method = "GET", headers } = request;
    const body = await buffer(request).catch(() => Buffer.alloc(0));
    const exchange = { method, path: decodeURIComponent(pathname), query, headers, body, response };
    this.seen.push(exchange);
    for (const route of this.routes) {
      const match = route.pattern.exec(`${method} ${exchange.path}`);
      if (match && route.times-- > 0) return void (await route.handler(exchange, ...match.slice(1)));
    }
    answer(exchange, 404, { error: "Sorry, we can't find the page you are looking for." });
  }
}

export function answer({ response }: Exchange, status: number, json: unknown, headers = {}): void {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(json));
}

interface Delivery {
  ignoreRange?: boolean;
  /** Sends only this many bytes of the body, and then drops the connection or falls silent. */
  stopAfter?: number;
  silent?: boolean;
}

export function sendBytes({ headers, response }: Exchange, content: Buffer, how: Delivery = {}): void {
  const range = how.ignoreRange ? null : /^bytes=(\d+)-(\d+)$/.exec(headers.range ?? "");
  const body = range ? content.subarray(Number(range[1]), Number(range[2]) + 1) : content;
  response.writeHead(range ? 206 : 200, {
    etag: '"of-the-store"',
    "content-length": body.length,
    ...(range && { "content-range": `bytes ${range[1]}-${range[2]}/${content.length}` }),
  });
  if (how.stopAfter === undefined || how.stopAfter >= body.length) return void response.end(body);
  response.write(body.subarray(0, how.stopAfter));
  if (!how.silent) setTimeout(() => response.destroy(), 100);
}
