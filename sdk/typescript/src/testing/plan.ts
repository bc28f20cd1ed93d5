// A plan that a test can look into. It records what the host would have received.

import type { HostPlan } from "../host.js";
import { parseJson } from "../json.js";
import type { Kind, KubernetesObject, Reference, Untyped } from "../kind.js";
import { type ConditionOptions, Plan } from "../plan.js";

/**
 * One action, as a case of `tholepin test` writes it, but with `requeueAfter` in milliseconds.
 * The `prune` of a pattern has `group` in place of `apiVersion`.
 */
export type Action =
  | { child: WithOptions<{ object: Untyped }> }
  | { create: WithOptions<{ object: Untyped }> }
  | { keep: Reference }
  | { prune: WithOptions<{ apiVersion: string; kind: string }> }
  | { orphan: Reference }
  | { apply: WithOptions<{ object: Untyped }> }
  | { unapply: WithOptions<Reference> }
  | { patch: WithOptions<Reference & { patch: unknown }> }
  | { delete: WithOptions<Reference> }
  | { evict: WithOptions<Reference> }
  | { status: Record<string, unknown> }
  | { condition: Condition }
  | { removeCondition: string }
  | { event: { reason: string; message: string; type?: "Warning" } }
  | { count: Sample }
  | { setGauge: Sample }
  | { observe: Sample }
  | { requeueAfter: number }
  | { retry: string }
  | "release";

type WithOptions<Subject> = Subject & Record<string, unknown>;
type Recorded = Exclude<Action, string>;
type NameOf<A> = A extends unknown ? keyof A : never;
type SubjectOf<N extends string> = Extract<Recorded, Record<N, unknown>>[N];

export interface Condition extends ConditionOptions {
  type: string;
  status: "True" | "False" | "Unknown";
}

/** One use of a metric. */
export interface Sample {
  name: string;
  labels?: Record<string, string>;
  value: number;
}

export class FakePlan<
  T extends KubernetesObject = KubernetesObject,
> extends Plan<T> {
  /** Every action, in order. */
  readonly actions: readonly Action[];

  constructor(recorder = new Recorder()) {
    super(recorder);
    this.actions = recorder.actions;
  }

  /** The subjects of one sort of action: `plan.all("event")`. */
  all<N extends NameOf<Recorded>>(name: N): SubjectOf<N>[] {
    return this.actions.flatMap((action) =>
      typeof action === "object" && name in action
        ? [(action as unknown as Record<N, SubjectOf<N>>)[name]]
        : [],
    );
  }

  /** The objects of this kind that were given to `child` or `create`. */
  children<O extends KubernetesObject>(kind: Kind<O>): O[] {
    return ofKind([...this.all("child"), ...this.all("create")], kind);
  }

  /** The objects of this kind that were given to `apply`. */
  applied<O extends KubernetesObject>(kind: Kind<O>): O[] {
    return ofKind(this.all("apply"), kind);
  }

  /** The conditions that it sets, by type. */
  get conditions(): Record<string, Condition> {
    return Object.fromEntries(
      this.all("condition").map((condition) => [condition.type, condition]),
    );
  }

  get released(): boolean {
    return this.actions.includes("release");
  }
}

function ofKind<O extends KubernetesObject>(
  actions: { object: KubernetesObject }[],
  kind: Kind<O>,
): O[] {
  return actions
    .map(({ object }) => object as O)
    .filter(
      (object) =>
        object.apiVersion === kind.apiVersion && object.kind === kind.kind,
    );
}

function sample(name: string, labels: string, value: number): Sample {
  return labels === "{}"
    ? { name, value }
    : { name, labels: parseJson(labels) as Sample["labels"], value };
}

export class Recorder implements HostPlan {
  readonly actions: Action[] = [];
  readonly #parent: string;
  #created = 0;

  constructor(parent = "test") {
    this.#parent = parent;
  }

  child(object: string, options: string): void {
    this.#record("child", `{"object":${object}}`, options);
  }
  create(object: string, options: string): string {
    this.#record("create", `{"object":${object}}`, options);
    const prefix =
      (parseJson(object) as KubernetesObject).metadata?.generateName ??
      `${this.#parent}-`;
    return prefix + String(++this.#created).padStart(5, "0");
  }
  keep(reference: string): void {
    this.#record("keep", reference);
  }
  prune(kind: string, options: string): void {
    this.#record("prune", kind, options);
  }
  orphan(reference: string): void {
    this.#record("orphan", reference);
  }
  apply(object: string, options: string): void {
    this.#record("apply", `{"object":${object}}`, options);
  }
  unapply(reference: string, options: string): void {
    this.#record("unapply", reference, options);
  }
  patch(reference: string, patch: string, options: string): void {
    this.#record("patch", reference, `{"patch":${patch}}`, options);
  }
  delete(reference: string, options: string): void {
    this.#record("delete", reference, options);
  }
  status(value: string): void {
    this.#record("status", value);
  }
  condition(condition: string): void {
    this.#record("condition", condition);
  }
  removeCondition(type: string): void {
    this.actions.push({ removeCondition: type });
  }
  event(event: string): void {
    this.#record("event", event);
  }
  requeueAfter(milliseconds: bigint): void {
    this.actions.push({ requeueAfter: Number(milliseconds) });
  }
  retry(reason: string): void {
    this.actions.push({ retry: reason });
  }
  release(): void {
    this.actions.push("release");
  }
  evict(reference: string, options: string): void {
    this.#record("evict", reference, options);
  }
  count(name: string, labels: string, value: number): void {
    this.actions.push({ count: sample(name, labels, value) });
  }
  setGauge(name: string, labels: string, value: number): void {
    this.actions.push({ setGauge: sample(name, labels, value) });
  }
  observe(name: string, labels: string, value: number): void {
    this.actions.push({ observe: sample(name, labels, value) });
  }

  #record(name: NameOf<Recorded>, ...parts: string[]): void {
    this.actions.push({
      [name]: Object.assign({}, ...parts.map(parseJson)) as unknown,
    } as Action);
  }
}
