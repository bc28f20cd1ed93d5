// The host's side of wit/controller.wit, as the engine presents it: JSON text in, JSON text out.
// The real host and the fakes both implement it, so tests run the code that production runs.
//
// The engine's bindings live in another realm, so the errors, arrays and bytes that they make fail
// `instanceof`. Copy such a value before an author gets it.

/** Whether this is an error, of any realm. */
export function isError(value: unknown): value is Error {
  return (
    value instanceof Error ||
    Object.prototype.toString.call(value) === "[object Error]"
  );
}

/** How much a log line matters. */
export type Level = "debug" | "info" | "warn" | "error";

export interface HostEnvironment {
  log(level: Level, message: string): void;
  now(): bigint | number;
  random(length: number): Uint8Array;
}

export interface HostResponse {
  status: number;
  headers: [string, string][];
  body: Uint8Array;
}

/** The part of a snapshot that an admission webhook can use. */
export interface HostReader {
  object(): string;
  previous(): string | undefined;
  config(): string;
  get(reference: string, options: string): string | undefined;
  list(kind: string, options: string): string[];
}

export interface HostSnapshot extends HostReader {
  state(): string;
  children(kind: string): string[];
  outdated(wanted: string, options: string): boolean;
  lastFailure(): string | undefined;
  /** When no reply comes, throws an error whose `payload` says why. */
  fetch(endpoint: string, request: string, body: Uint8Array): HostResponse;
  failedWrites(): string[];
  token(request: string): string | undefined;
  reviewAccess(request: string): string;
  podLog(request: string): string | undefined;
}

export interface HostPlan {
  child(object: string, options: string): void;
  create(object: string, options: string): string;
  keep(reference: string): void;
  prune(kind: string, options: string): void;
  orphan(reference: string): void;
  apply(object: string, options: string): void;
  unapply(reference: string, options: string): void;
  patch(reference: string, patch: string, options: string): void;
  delete(reference: string, options: string): void;
  status(value: string): void;
  condition(condition: string): void;
  removeCondition(type: string): void;
  event(event: string): void;
  requeueAfter(milliseconds: bigint): void;
  retry(reason: string): void;
  release(): void;
  evict(reference: string, options: string): void;
  count(name: string, labels: string, value: number): void;
  setGauge(name: string, labels: string, value: number): void;
  observe(name: string, labels: string, value: number): void;
}
