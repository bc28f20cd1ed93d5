// The world as one reconcile sees it. Whatever is read here, an absence included, brings another
// reconcile when it changes. A read that the host cannot answer ends the call: it is never an absence.

import { Transient } from "./failure.js";
import { type HostEnvironment, type HostSnapshot, isError } from "./host.js";
import { encodeRequest, Reply, type RequestOptions } from "./http.js";
import { parseJson, stringifyJson } from "./json.js";
import {
  type AnyObject,
  decode,
  type Kind,
  type KindName,
  type KubernetesObject,
  type Reference,
  type Stored,
  type Untyped,
} from "./kind.js";
import type { NoteUse } from "./mistakes.js";
import { type ChildOptions, encodeOptions } from "./options.js";
import { kindOrPattern, type KindPattern } from "./pattern.js";
import type {
  AccessReviewSpec,
  AccessReviewStatus,
  PodLogOptions,
  Token,
  TokenOptions,
} from "./question.js";
import { Reader } from "./reader.js";

/** `unselected`: it no longer matches the controller's selectors. `gone`: it was deleted. */
export type State = "live" | "deleting" | "unselected" | "gone";

/** Why the last reconcile of an object failed. */
export interface LastFailure {
  reason: string;
  message: string;
  permanent: boolean;
  /** Failures in a row. */
  attempts: number;
  /** The HTTP status, if the API server refused a write. */
  code?: number;
}

/** A write of the object's last plan that failed. */
export interface FailedWrite extends Reference {
  /** The plan's method, such as `child` or `evict`. */
  action: string;
  reason: string;
  message: string;
  /** The HTTP status, if the API server refused it. */
  code?: number;
}

/** What a reconcile of a `T` sees, in a plugin whose config is a `C`. */
export class Snapshot<
  T extends KubernetesObject = KubernetesObject,
  C = unknown,
> extends Reader<C> {
  /** The object to reconcile. When it is gone, its last known state. */
  readonly object: Stored<T>;
  readonly #kind: Kind<T> | KindName;
  readonly #host: HostSnapshot;
  readonly #noteUse: NoteUse;

  constructor(
    kind: Kind<T> | KindName,
    host: HostSnapshot,
    environment: HostEnvironment,
    config: () => C,
    noteUse: NoteUse = () => undefined,
  ) {
    super(host, environment, config, noteUse);
    this.#noteUse = noteUse;
    this.#kind = kind;
    this.#host = host;
    this.object = decode(kind, host.object(), "handled");
  }

  get state(): State {
    return this.#host.state() as State;
  }

  /** The object as the last successful reconcile saw it. Needs `previous: true`; a restart forgets it. */
  get previous(): Stored<T> | undefined {
    const text = this.#host.previous();
    return text === undefined ? undefined : decode(this.#kind, text, "handled");
  }

  /** Why the last reconcile of this object failed, if it did. */
  get lastFailure(): LastFailure | undefined {
    const text = this.#host.lastFailure();
    return text === undefined ? undefined : (parseJson(text) as LastFailure);
  }

  /** The writes of this object's last plan that failed. A restart forgets them. */
  get failedWrites(): FailedWrite[] {
    return Array.from(
      this.#host.failedWrites(),
      (text) => parseJson(text) as FailedWrite,
    );
  }

  /**
   * This object's children of a kind under `owns`, terminating ones included, by namespace and name.
   * A pattern gives those of every kind that matches, by kind first.
   */
  children<O extends KubernetesObject = Untyped>(
    kind: Kind<O> | KindPattern,
  ): Stored<O>[] {
    this.#noteUse("owns", kind);
    const texts = this.#host.children(JSON.stringify(kindOrPattern(kind)));
    return Array.from(texts, (text) => decode(kind, text, "looked up"));
  }

  /** The child of this name, if there is one. */
  child<O extends KubernetesObject>(
    kind: Kind<O>,
    name: string,
    namespace?: string,
  ): Stored<O> | undefined {
    return named(
      this.children(kind),
      name,
      namespace ?? this.object.metadata.namespace,
    );
  }

  /** Whether the child that `wanted` names exists, and `plan.child(wanted, options)` would change it. */
  outdated(wanted: AnyObject, options?: ChildOptions): boolean {
    return this.#host.outdated(stringifyJson(wanted), encodeOptions(options));
  }

  /** A new token for a ServiceAccount under `questions.tokens`, if that ServiceAccount exists. */
  token(serviceAccount: string, options?: TokenOptions): Token | undefined {
    const text = this.#host.token(
      encodeOptions({ ...options, name: serviceAccount }),
    );
    return text === undefined ? undefined : (parseJson(text) as Token);
  }

  /** Asks whether someone may do something. Needs `questions.accessReviews`. */
  reviewAccess(spec: AccessReviewSpec): AccessReviewStatus {
    return parseJson(
      this.#host.reviewAccess(stringifyJson(spec)),
    ) as AccessReviewStatus;
  }

  /** The end of a container's log, if the pod exists and that container has run. Needs `questions.podLogs`. */
  podLog(pod: string, options?: PodLogOptions): string | undefined {
    return this.#host.podLog(encodeOptions({ ...options, name: pod }));
  }

  /**
   * Sends a request to an endpoint that the plugin declares. Text is a path, which starts with `/`, is
   * percent-encoded and lies below the operator's URL. A `URL` must be one that the operator's `allow`
   * covers. No reply is a `Transient` failure.
   */
  fetch(
    endpoint: string,
    address: string | URL,
    options: RequestOptions = {},
  ): Reply {
    const [request, body] = encodeRequest(address, options);
    // The name ends up in events, and the rest of a webhook's URL is often a secret.
    const shown = typeof address === "string" ? address : address.origin;
    const name = `${options.method?.toUpperCase() ?? "GET"} ${shown} on ${endpoint}`;
    try {
      return new Reply(this.#host.fetch(endpoint, request, body), name);
    } catch (error) {
      if (!(isError(error) && "payload" in error)) throw error;
      throw new Transient(`${name}: ${String(error.payload)}`);
    }
  }

  /** Like `fetch`, but gives the body as JSON. A status other than 2xx is a `Transient` failure. */
  fetchJson<R = unknown>(
    endpoint: string,
    address: string | URL,
    options?: RequestOptions,
  ): R {
    return this.fetch(endpoint, address, options).orThrow().json<R>();
  }
}

/** The object of this name. A namespace counts only where both sides have one. */
export function named<O extends KubernetesObject>(
  objects: readonly O[],
  name?: string,
  namespace?: string,
): O | undefined {
  return objects.find(
    ({ metadata }) =>
      metadata !== undefined &&
      metadata.name === name &&
      (!namespace || !metadata.namespace || metadata.namespace === namespace),
  );
}
