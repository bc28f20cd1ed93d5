// What a reconcile wants. Nothing happens until the handler has returned and the host has checked
// the whole plan. Each action copies its arguments at once. An action left out changes nothing.

import { type Duration, milliseconds } from "./duration.js";
import type { HostPlan } from "./host.js";
import { stringifyJson } from "./json.js";
import {
  type AnyObject,
  type DeepPartial,
  kind,
  type KindName,
  type KubernetesObject,
  referenceTo,
  type Stored,
  type Target,
} from "./kind.js";
import type { LabelValues, Metric } from "./metric.js";
import type { NoteUse } from "./mistakes.js";
import {
  type ApplyOptions,
  type ChildOptions,
  type CreateOptions,
  type DeleteOptions,
  encodeOptions,
  type EvictOptions,
  type PatchOptions,
  type PruneOptions,
  type UnapplyOptions,
} from "./options.js";
import { kindOrPattern } from "./pattern.js";
import { named, type Snapshot } from "./snapshot.js";

export type ConditionStatus = boolean | "True" | "False" | "Unknown";

export interface ConditionOptions {
  /** One word in CamelCase. */
  reason?: string;
  message?: string;
}

type StatusOf<T> = "status" extends keyof T
  ? unknown extends T["status"]
    ? object
    : DeepPartial<NonNullable<T["status"]>>
  : object;

/** What a reconcile of a `T` wants. */
export class Plan<T extends KubernetesObject = KubernetesObject> {
  readonly #host: HostPlan;
  readonly #noteUse: NoteUse;

  constructor(host: HostPlan, noteUse: NoteUse = () => undefined) {
    this.#noteUse = noteUse;
    this.#host = host;
  }

  /** This child exists and looks so. */
  child(object: AnyObject, options?: ChildOptions): void {
    this.#noteUse("owns", object);
    this.#host.child(stringifyJson(object), encodeOptions(options));
  }

  /** A new child. Returns its name, which starts with `metadata.generateName` or the parent's name. */
  create(object: AnyObject, options?: CreateOptions): string {
    this.#noteUse("owns", object);
    return this.#host.create(stringifyJson(object), encodeOptions(options));
  }

  /** Spares this child from `prune`, unchanged. */
  keep(child: Target): void {
    this.#host.keep(encodeTarget(child));
  }

  /** Deletes this object's children of a kind or a pattern that the plan neither names nor keeps. */
  prune(kind: KindName, options?: PruneOptions): void {
    this.#noteUse("owns", kind);
    this.#host.prune(
      JSON.stringify(kindOrPattern(kind)),
      encodeOptions(options),
    );
  }

  /** This child is no longer this object's, and stays. */
  orphan(child: Target): void {
    this.#host.orphan(encodeTarget(child));
  }

  /**
   * Brings children to `wanted` one at a time. Missing and up-to-date ones get `child`. Of the
   * outdated ones, an unready one goes first, and a ready one only while all exist, are ready and
   * none is terminating. The rest are kept. Returns whether all are up to date and ready.
   */
  roll<O extends KubernetesObject>(
    snapshot: Pick<Snapshot, "object" | "children" | "outdated">,
    wanted: readonly O[],
    ready: (child: Stored<O>) => boolean,
    options?: ChildOptions,
  ): boolean {
    const existing = new Map<string, Stored<O>[]>();
    const members = wanted.map((object) => {
      const key = `${object.apiVersion} ${object.kind}`;
      const siblings =
        existing.get(key) ??
        snapshot.children(kind<O>(object.apiVersion, object.kind));
      existing.set(key, siblings);
      const { name, namespace = snapshot.object.metadata.namespace } =
        referenceTo(object);
      const current = named(siblings, name, namespace);
      return {
        object,
        outdated: current !== undefined && snapshot.outdated(object, options),
        ready: current !== undefined && ready(current),
        terminating: current?.metadata.deletionTimestamp !== undefined,
      };
    });

    const steady = members.every(
      (member) => member.ready && !member.terminating,
    );
    const outdated = members.filter((member) => member.outdated);
    const next =
      outdated.find((member) => !member.ready) ??
      (steady ? outdated[0] : undefined);
    for (const member of members) {
      if (!member.outdated || member === next)
        this.child(member.object, options);
      else this.keep(member.object);
    }
    return steady && outdated.length === 0;
  }

  /**
   * Sets these fields on the reconciled object, a child, or an object of a kind under `writes`.
   * A field that an earlier `apply` set and this one leaves out is removed.
   */
  apply(object: AnyObject, options?: ApplyOptions): void {
    this.#noteUse("writes", object);
    this.#host.apply(stringifyJson(object), encodeOptions(options));
  }

  /** Removes the fields that `apply` set on this object. */
  unapply(target: Target, options?: UnapplyOptions): void {
    this.#noteUse("writes", target);
    this.#host.unapply(encodeTarget(target), encodeOptions(options));
  }

  /** Patches an object, if it exists. In a merge patch, `null` removes a field. */
  patch(target: Target, patch: object, options?: PatchOptions): void {
    this.#noteUse("writes", target);
    this.#host.patch(
      encodeTarget(target),
      stringifyJson(patch),
      encodeOptions(options),
    );
  }

  /** Deletes an object, if it exists. */
  delete(target: Target, options?: DeleteOptions): void {
    this.#noteUse("writes", target);
    this.#host.delete(encodeTarget(target), encodeOptions(options));
  }

  /** Evicts a pod, if it exists. If a disruption budget refuses, the object is reconciled again within 5 s. */
  evict(pod: Target, options?: EvictOptions): void {
    this.#noteUse("writes", pod);
    this.#host.evict(encodeTarget(pod), encodeOptions(options));
  }

  /** The status fields that this plugin sets. Those that it set before and now leaves out are removed. */
  status(value: StatusOf<T>): void {
    this.#noteUse("status");
    this.#host.status(stringifyJson(value));
  }

  /** Sets one condition, which stays until it is set again or removed. */
  condition(
    type: string,
    status: ConditionStatus,
    options: ConditionOptions = {},
  ): void {
    const word = status === true ? "True" : status === false ? "False" : status;
    this.#noteUse("status");
    this.#host.condition(JSON.stringify({ type, status: word, ...options }));
  }

  /** Removes a condition that this plugin set. */
  removeCondition(type: string): void {
    this.#host.removeCondition(type);
  }

  /** Records a Normal event on the object, once the plan is applied. */
  event(reason: string, message: string): void {
    this.#host.event(JSON.stringify({ reason, message }));
  }

  /** Records a Warning event on the object, once the plan is applied. */
  warning(reason: string, message: string): void {
    this.#host.event(JSON.stringify({ reason, message, type: "Warning" }));
  }

  /** Adds to a counter, once the plan is applied. */
  count<L extends string>(
    counter: Metric<"counter", L>,
    value: number,
    ...[labels]: LabelValues<L>
  ): void {
    this.#host.count(counter.name, JSON.stringify(labels ?? {}), value);
  }

  /** Sets this object's value of a gauge, until its next applied plan. The values of all objects are added. */
  setGauge<L extends string>(
    gauge: Metric<"gauge", L>,
    value: number,
    ...[labels]: LabelValues<L>
  ): void {
    this.#host.setGauge(gauge.name, JSON.stringify(labels ?? {}), value);
  }

  /** Adds an observation to a histogram, once the plan is applied. */
  observe<L extends string>(
    histogram: Metric<"histogram", L>,
    value: number,
    ...[labels]: LabelValues<L>
  ): void {
    this.#host.observe(histogram.name, JSON.stringify(labels ?? {}), value);
  }

  /** Reconciles the object again after this long, at the latest. The shortest of several wins. */
  requeueAfter(delay: Duration): void {
    this.#host.requeueAfter(BigInt(milliseconds(delay)));
  }

  /** Applies the plan, then reconciles the object again with backoff. */
  retry(reason: string): void {
    this.#host.retry(reason);
  }

  /** Clean-up is done: removes the plugin's finalizer, after all other writes. */
  release(): void {
    this.#host.release();
  }
}

function encodeTarget(target: Target): string {
  return JSON.stringify(referenceTo(target));
}
