// What both a reconcile and an admission webhook can look at. A read that the host cannot answer ends
// the call: it is never an absence.

import type { HostEnvironment, HostReader } from "./host.js";
import type { Json } from "./json.js";
import {
  decode,
  type Kind,
  kindName,
  type KubernetesObject,
  type Selector,
  type Stored,
} from "./kind.js";
import { type Log, logTo } from "./log.js";
import type { NoteUse } from "./mistakes.js";
import { encodeOptions } from "./options.js";

export interface ListOptions {
  /** Default: the handled object's, or all if it has none. */
  namespace?: string;
  /** Every namespace that the plugin is granted. */
  allNamespaces?: boolean;
  labels?: Selector;
  /** Dotted paths and the values that they must have: `{"spec.nodeName": "n1"}`. */
  fields?: Record<string, Json>;
}

/** The base of `Snapshot` and `AdmissionRequest`, for a function that serves both. */
export class Reader<C = unknown> {
  readonly #host: HostReader;
  readonly #environment: HostEnvironment;
  readonly #config: () => C;
  readonly #noteUse: NoteUse;

  constructor(
    host: HostReader,
    environment: HostEnvironment,
    config: () => C,
    noteUse: NoteUse = () => undefined,
  ) {
    this.#noteUse = noteUse;
    this.#host = host;
    this.#environment = environment;
    this.#config = config;
  }

  /** The operator's config, as the plugin's `config` schema gives it. */
  get config(): C {
    return this.#config();
  }

  /** The time of this call. It stands still, and in the sandbox `new Date()` gives the same. */
  get now(): Date {
    return new Date(Number(this.#environment.now()));
  }

  /** In the sandbox, `console` writes here too. */
  get log(): Log {
    return logTo(this.#environment);
  }

  /** Cryptographically strong bytes, new for each call. */
  random(length: number): Uint8Array {
    return new Uint8Array(this.#environment.random(length));
  }

  /** One object of a declared kind, if it exists. The namespace defaults to the handled object's. */
  get<O extends KubernetesObject>(
    kind: Kind<O>,
    name: string,
    namespace?: string,
  ): Stored<O> | undefined {
    this.#noteUse("reads", kind);
    const text = this.#host.get(
      JSON.stringify(kind.ref(name, namespace)),
      "{}",
    );
    return text === undefined ? undefined : decode(kind, text, "looked up");
  }

  /** Like `get`, but asks the API server and not the cache. */
  getLive<O extends KubernetesObject>(
    kind: Kind<O>,
    name: string,
    namespace?: string,
  ): Stored<O> | undefined {
    this.#noteUse("reads", kind);
    const text = this.#host.get(
      JSON.stringify(kind.ref(name, namespace)),
      '{"live":true}',
    );
    return text === undefined ? undefined : decode(kind, text, "looked up");
  }

  /** Objects of a declared kind, by namespace and name. */
  list<O extends KubernetesObject>(
    kind: Kind<O>,
    options?: ListOptions,
  ): Stored<O>[] {
    this.#noteUse("reads", kind);
    const texts = this.#host.list(
      JSON.stringify(kindName(kind)),
      encodeOptions(options),
    );
    return Array.from(texts, (text) => decode(kind, text, "looked up"));
  }
}
