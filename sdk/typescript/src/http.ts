// Requests to an endpoint, and their replies. Both are whole values: nothing streams or waits.

import type { HostResponse } from "./host.js";
import { Transient } from "./failure.js";
import { parseJson, stringifyJson } from "./json.js";

/** How much of a refusal's body goes into the failure, and so into an event. */
const QUOTED_CHARACTERS = 300;

/** Names and values. Use a list of pairs to repeat a name. An undefined value is left out. */
export type Pairs =
  | Readonly<Record<string, string | number | boolean | undefined>>
  | readonly (readonly [string, string])[];

export interface RequestOptions {
  /** Default: `GET`. */
  method?: string;
  query?: Pairs;
  headers?: Pairs;
  /** The body, as it is. */
  body?: string | Uint8Array;
  /** The body, as a value. Sets `content-type` unless `headers` does. */
  json?: unknown;
}

/** An HTTP reply, whatever its status. */
export class Reply {
  readonly status: number;
  /** Names in lower case, in the order received. */
  readonly headers: readonly (readonly [string, string])[];
  readonly body: Uint8Array;
  readonly #request: string;

  /** `request` names what was asked, for messages. */
  constructor(response: HostResponse, request: string) {
    this.status = response.status;
    this.headers = Array.from(response.headers, ([name, value]) => [
      name,
      value,
    ]);
    this.body = new Uint8Array(response.body);
    this.#request = request;
  }

  /** Whether the status is 2xx. */
  get ok(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  /** The first header of this name, in any case. */
  header(name: string): string | undefined {
    const wanted = name.toLowerCase();
    return this.headers.find(([key]) => key === wanted)?.[1];
  }

  /** The body as UTF-8. */
  text(): string {
    return new TextDecoder().decode(this.body);
  }

  /** The body as JSON, with exact integers. One that is not JSON is a `Transient` failure. */
  json<T = unknown>(): T {
    try {
      return parseJson(this.text()) as T;
    } catch (cause) {
      throw new Transient(
        `${this.#request} answered ${this.status} with a body that is not JSON`,
        { cause },
      );
    }
  }

  /**
   * This reply if it is 2xx. Otherwise a `Transient` failure that quotes the start of the body, and
   * honours a `Retry-After` in seconds.
   */
  orThrow(): this {
    if (this.ok) return this;
    const seconds = Number(this.header("retry-after"));
    const quote = this.text().trim().slice(0, QUOTED_CHARACTERS);
    throw new Transient(
      `${this.#request} answered ${this.status}${quote && `: ${quote}`}`,
      {
        retryAfter:
          seconds > 0 && seconds < 2 ** 32 ? seconds * 1000 : undefined,
      },
    );
  }
}

/** The request as the host takes it: JSON and a body. */
export function encodeRequest(
  address: string | URL,
  options: RequestOptions,
): [string, Uint8Array] {
  const method = options.method?.toUpperCase();
  const query = listOf(options.query);
  const headers = listOf(options.headers);
  let body = options.body ?? "";
  if (options.json !== undefined) {
    if (options.body !== undefined)
      throw new TypeError("a request takes body or json, not both");
    body = stringifyJson(options.json);
    if (!headers.some(([name]) => name.toLowerCase() === "content-type")) {
      headers.push(["content-type", "application/json"]);
    }
  }
  const request = JSON.stringify({
    ...(typeof address === "string"
      ? { path: address }
      : { url: address.href }),
    method: method === "GET" ? undefined : method,
    query: query.length > 0 ? query : undefined,
    headers: headers.length > 0 ? headers : undefined,
  });
  return [
    request,
    typeof body === "string" ? new TextEncoder().encode(body) : body,
  ];
}

function listOf(pairs: Pairs = []): [string, string][] {
  const entries = (Array.isArray(pairs) ? pairs : Object.entries(pairs)) as [
    string,
    string | number | boolean | undefined,
  ][];
  return entries
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => [name, String(value)]);
}
