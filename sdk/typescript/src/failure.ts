// The ways for a handler to fail on purpose. Any other exception is a crash. Either way, nothing of
// the plan is applied and the object gets a Warning event.

import { type Duration, milliseconds } from "./duration.js";

export interface FailureOptions extends ErrorOptions {
  /** One word in CamelCase, for the event and the failure condition. */
  reason?: string;
}

export interface TransientOptions extends FailureOptions {
  /** Retry after this long, and not with backoff. */
  retryAfter?: Duration;
}

/** A `Transient` or a `Permanent` failure. */
export abstract class Failure extends Error {
  readonly reason: string | undefined;

  constructor(message: string, options: FailureOptions = {}) {
    super(message, options);
    this.reason = options.reason;
  }
}

/** It may work next time: the host retries with backoff. */
export class Transient extends Failure {
  override readonly name = "Transient";
  /** In milliseconds. */
  readonly retryAfter: number | undefined;

  constructor(message: string, options: TransientOptions = {}) {
    super(message, options);
    this.retryAfter =
      options.retryAfter === undefined
        ? undefined
        : milliseconds(options.retryAfter);
  }
}

/** Retrying cannot help: the host waits until something that the call read changes. */
export class Permanent extends Failure {
  override readonly name = "Permanent";
}
