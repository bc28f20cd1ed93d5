// A host that answers a snapshot from what a test gives it. Anything else is absent.

import type {
  HostEnvironment,
  HostResponse,
  HostSnapshot,
  Level,
} from "../host.js";
import { isContainer, parseJson, stringifyJson } from "../json.js";
import type {
  AnyObject,
  KindName,
  KubernetesObject,
  Reference,
} from "../kind.js";
import type { KindOrPattern } from "../pattern.js";
import type {
  AccessReviewSpec,
  AccessReviewStatus,
  PodLogOptions,
  Token,
  TokenOptions,
} from "../question.js";
import type { ListOptions } from "../reader.js";
import {
  type FailedWrite,
  type LastFailure,
  named,
  type State,
} from "../snapshot.js";
import { matches } from "./pattern.js";
import { selects } from "./selector.js";

/** The world of one reconcile. An object without a namespace counts as being in every one. */
export interface Given {
  object: AnyObject;
  /** Default: `deleting` if the object has a deletion timestamp, else `live`. */
  state?: State;
  previous?: AnyObject;
  lastFailure?: LastFailure;
  failedWrites?: readonly FailedWrite[];
  /** The object's children. One is outdated unless it has every wanted field, with the wanted value. */
  children?: readonly AnyObject[];
  /** Other objects in the cluster. */
  objects?: readonly AnyObject[];
  config?: unknown;
  /** Default: 2026-01-01T00:00:00Z. */
  time?: Date;
  /** Answers the plugin's requests. */
  fetch?: (request: FakeRequest) => FakeReply;
  /** Answers `snapshot.token`. The request has its namespace filled in. */
  token?: (request: TokenOptions & { name: string }) => Token | undefined;
  /** Answers `snapshot.reviewAccess`. */
  reviewAccess?: (spec: AccessReviewSpec) => AccessReviewStatus;
  /** Answers `snapshot.podLog`. The request has its namespace and `tailLines` filled in. */
  podLog?: (request: PodLogOptions & { name: string }) => string | undefined;
}

export interface FakeRequest {
  endpoint: string;
  method: string;
  /** The whole URL, if the request names one. `path` is then that URL's. */
  url?: string;
  path: string;
  query: [string, string][];
  headers: [string, string][];
  body: string;
}

export interface FakeReply {
  /** Default: 200. */
  status?: number;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  json?: unknown;
  /** No reply comes, for this reason. */
  error?: string;
}

export interface LogLine {
  level: Level;
  message: string;
}

export class FakeHost implements HostSnapshot, HostEnvironment {
  readonly requests: FakeRequest[] = [];
  readonly lines: LogLine[] = [];
  readonly #given: Given;

  constructor(given: Given) {
    this.#given = given;
  }

  log(level: Level, message: string): void {
    this.lines.push({ level, message });
  }

  now(): number {
    return this.#given.time?.getTime() ?? Date.UTC(2026, 0, 1);
  }

  random(length: number): Uint8Array {
    return crypto.getRandomValues(new Uint8Array(length));
  }

  object(): string {
    return stored(this.#given.object);
  }

  state(): State {
    return (
      this.#given.state ??
      (this.#given.object.metadata?.deletionTimestamp ? "deleting" : "live")
    );
  }

  previous(): string | undefined {
    return this.#given.previous && stored(this.#given.previous);
  }

  config(): string {
    return stringifyJson(this.#given.config ?? {});
  }

  lastFailure(): string | undefined {
    return this.#given.lastFailure && stringifyJson(this.#given.lastFailure);
  }

  failedWrites(): string[] {
    return (this.#given.failedWrites ?? []).map(stringifyJson);
  }

  token(text: string): string | undefined {
    const answer = this.#answerer("token")(this.#question(text));
    return answer && stringifyJson(answer);
  }

  reviewAccess(text: string): string {
    return stringifyJson(
      this.#answerer("reviewAccess")(parseJson(text) as AccessReviewSpec),
    );
  }

  podLog(text: string): string | undefined {
    return this.#answerer("podLog")({
      tailLines: 100,
      ...this.#question(text),
    });
  }

  children(kind: string): string[] {
    return ofKind(this.#given.children, parseJson(kind) as KindOrPattern).map(
      stored,
    );
  }

  outdated(text: string, options: string): boolean {
    const { strategy } = parseJson(options) as { strategy?: string };
    if (strategy === "createOnly") return false;
    const wanted = parseJson(text) as KubernetesObject;
    const { name, namespace = this.#namespace } = wanted.metadata ?? {};
    const child = named(ofKind(this.#given.children, wanted), name, namespace);
    const metadata = { ...wanted.metadata, namespace: undefined };
    const compared = strategy === "byMetadata" ? {} : wanted;
    return (
      child !== undefined &&
      !covers(child, { ...compared, metadata, status: undefined })
    );
  }

  get(text: string): string | undefined {
    const reference = parseJson(text) as Reference;
    const found = named(
      this.#cluster(reference),
      reference.name,
      reference.namespace ?? this.#namespace,
    );
    return found && stored(found);
  }

  list(kind: string, options: string): string[] {
    const {
      namespace = this.#namespace,
      allNamespaces,
      labels = "",
      fields = {},
    } = parseJson(options) as ListOptions;
    return this.#cluster(parseJson(kind) as KindName)
      .filter(
        ({ metadata }) =>
          allNamespaces === true ||
          !namespace ||
          (metadata?.namespace ?? namespace) === namespace,
      )
      .filter(({ metadata }) => selects(labels, metadata?.labels))
      .filter((object) =>
        Object.entries(fields).every(
          ([path, value]) => valueAt(object, path) === value,
        ),
      )
      .map(stored);
  }

  fetch(endpoint: string, text: string, body: Uint8Array): HostResponse {
    const sent = parseJson(text) as Partial<FakeRequest>;
    const request = {
      endpoint,
      method: "GET",
      path: sent.url === undefined ? "" : new URL(sent.url).pathname,
      query: [],
      headers: [],
      ...sent,
      body: new TextDecoder().decode(body),
    };
    this.requests.push(request);
    if (!this.#given.fetch)
      throw new Error(
        `${request.method} ${request.url ?? request.path} on ${endpoint} has no reply: give the test a fetch function`,
      );

    const reply = this.#given.fetch(request);
    if (reply.error !== undefined)
      throw Object.assign(new Error(reply.error), { payload: reply.error });
    const isJson = reply.json !== undefined;
    const content = isJson ? stringifyJson(reply.json) : (reply.body ?? "");
    const headers = {
      ...(isJson && { "content-type": "application/json" }),
      ...reply.headers,
    };
    return {
      status: reply.status ?? 200,
      headers: Object.entries(headers).map(([name, value]) => [
        name.toLowerCase(),
        value,
      ]),
      body:
        typeof content === "string"
          ? new TextEncoder().encode(content)
          : content,
    };
  }

  #answerer<N extends "token" | "reviewAccess" | "podLog">(
    name: N,
  ): NonNullable<Given[N]> {
    const answerer = this.#given[name];
    if (!answerer)
      throw new Error(
        `snapshot.${name} has no answer: give the test a ${name} function`,
      );
    return answerer;
  }

  #question(text: string): { name: string; namespace?: string } {
    return {
      namespace: this.#namespace,
      ...(parseJson(text) as { name: string }),
    };
  }

  get #namespace(): string | undefined {
    return this.#given.object.metadata?.namespace;
  }

  #cluster(kind: KindName): KubernetesObject[] {
    const { object, children = [], objects = [] } = this.#given;
    return ofKind(
      [
        ...new Set([
          ...(this.state() === "gone" ? [] : [object]),
          ...children,
          ...objects,
        ]),
      ],
      kind,
    );
  }
}

/** Ordered by kind, namespace and name, as the host gives them. */
function ofKind(
  objects: readonly KubernetesObject[] | undefined,
  wanted: KindOrPattern,
): KubernetesObject[] {
  const key = ({ apiVersion, kind, metadata }: KubernetesObject): string =>
    `${apiVersion} ${kind} ${metadata?.namespace ?? ""} ${metadata?.name ?? ""}`;
  return (objects ?? [])
    .filter((object) => matches(wanted, object))
    .sort((a, b) => Number(key(a) > key(b)) - Number(key(a) < key(b)));
}

/** With what the API server would add. */
function stored(object: KubernetesObject): string {
  const name = object.metadata?.name ?? "test";
  return stringifyJson({
    ...object,
    metadata: {
      name,
      uid: `uid-${name}`,
      resourceVersion: "1",
      ...object.metadata,
    },
  });
}

function covers(actual: unknown, wanted: unknown): boolean {
  if (wanted === undefined || wanted === null) return true;
  if (!isContainer(wanted) || !isContainer(actual)) return actual === wanted;
  if (Array.isArray(wanted) && wanted.length !== actual.length) return false;
  return Object.entries(wanted).every(([key, value]) =>
    covers(actual[key], value),
  );
}

function valueAt(object: unknown, path: string): unknown {
  return path
    .split(".")
    .reduce(
      (value, key) => (isContainer(value) ? value[key] : undefined),
      object,
    );
}
