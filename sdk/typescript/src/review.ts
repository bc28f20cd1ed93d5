// What an admission webhook is asked, and what it answers.

import type { HostEnvironment, HostReader } from "./host.js";
import { parseJson } from "./json.js";
import {
  decode,
  type Kind,
  type KubernetesObject,
  type ObjectMeta,
  type Stored,
} from "./kind.js";
import { Reader } from "./reader.js";

export type Operation = "CREATE" | "UPDATE" | "DELETE";

/** An object under admission. A new one has no uid yet, and no name if it has a `generateName`. */
export type Incoming<T> = T & { metadata: ObjectMeta };

/** Who sent a request to the API server. */
export interface User {
  username: string;
  groups: string[];
  uid?: string;
  extra?: Record<string, string[]>;
}

/** One request for a `T`. `get` and `list` see the kinds under the webhook's `reads`. */
export class AdmissionRequest<
  T extends KubernetesObject = KubernetesObject,
  C = unknown,
> extends Reader<C> {
  readonly operation: Operation;
  /** The subresource that is written, such as `status`. */
  readonly subresource: string | undefined;
  readonly dryRun: boolean;
  readonly user: User;
  readonly #kind: Kind<T>;
  readonly #host: HostReader;

  constructor(
    kind: Kind<T>,
    text: string,
    host: HostReader,
    environment: HostEnvironment,
    config: () => C,
  ) {
    super(host, environment, config);
    const request = parseJson(text) as {
      operation: Operation;
      subresource?: string;
      dryRun?: boolean;
      user?: Partial<User>;
    };
    this.operation = request.operation;
    this.subresource = request.subresource;
    this.dryRun = request.dryRun ?? false;
    this.user = { username: "", groups: [], ...request.user };
    this.#kind = kind;
    this.#host = host;
  }

  /** The stored object of an update. */
  get previous(): Stored<T> | undefined {
    const text = this.#host.previous();
    return text === undefined ? undefined : decode(this.#kind, text, "handled");
  }
}

/** One reason to refuse a request. */
export interface Denial {
  message: string;
  /** The path of the field at fault, such as `spec.schedule`. */
  field?: string;
}

/** A webhook's answer. The request is allowed unless `deny` is called. */
export class Verdict {
  readonly denials: Denial[] = [];
  readonly warnings: string[] = [];

  /** Refuses the request. The handler goes on, so it can report every fault at once. */
  deny(message: string, { field }: Pick<Denial, "field"> = {}): void {
    this.denials.push({ message, ...(field && { field }) });
  }

  /** Sends the client a warning, whether or not the request is allowed. */
  warn(message: string): void {
    this.warnings.push(message);
  }
}
