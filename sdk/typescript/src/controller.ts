// A controller: the kind that it reconciles, what it may touch, and a handler for each state.
// `reconcile` never sees a dying object.

import { describeEntry, type Watched, type Written } from "./access.js";
import { type Duration, milliseconds } from "./duration.js";
import type { HostEnvironment, HostPlan, HostSnapshot } from "./host.js";
import { type Json, stringifyJson } from "./json.js";
import {
  type Kind,
  type KindName,
  kindName,
  type KubernetesObject,
  type Selector,
  type Stored,
  type Untyped,
} from "./kind.js";
import { Mistakes } from "./mistakes.js";
import { withoutDefaults } from "./options.js";
import { kindOrPattern, type KindPattern } from "./pattern.js";
import { Plan } from "./plan.js";
import type { Questions } from "./question.js";
import { Snapshot } from "./snapshot.js";

/** Fills the plan from what it sees. It may be `async`, though nothing in the SDK needs awaiting. */
export type Handler<T extends KubernetesObject, C = unknown> = (
  object: Stored<T>,
  snapshot: Snapshot<T, C>,
  plan: Plan<T>,
) => void | Promise<void>;

export type Trigger = "generation" | "labels" | "annotations";

/** An RBAC verb that Kubernetes asks for before some writes, such as `bind` on `clusterroles`. */
export interface SpecialVerb {
  verb: string;
  resource: string;
  /** Default: all names. */
  names?: readonly string[];
}

export interface ControllerOptions<T extends KubernetesObject, C = unknown> {
  /** Kinds of its children. */
  owns?: readonly (KindName | Watched)[];
  /** Kinds that it looks at. Its own kind and those under `owns` and `writes` need no entry. */
  reads?: readonly (KindName | Watched)[];
  /** Kinds that it changes without owning. */
  writes?: readonly (KindName | Written)[];
  /** What it may ask the API server. */
  questions?: Questions;
  /** `tholepin rbac` prints these too. */
  specialVerbs?: readonly SpecialVerb[];
  /** `metadata`: the object to reconcile has only that, whatever its type says. Default: `full`. */
  cache?: "full" | "metadata";
  /** The fields of the object that the handlers read, as dotted paths. They are given no others. */
  projection?: readonly string[];
  /** Reconcile only objects whose labels match. */
  labels?: Selector;
  /** Reconcile only objects whose annotations match. Of a list of selectors, one must match. */
  annotations?: Selector | readonly Selector[];
  /** Reconcile only objects that have these values at these dotted paths. */
  fields?: Record<string, Json>;
  /** The changes that bring a reconcile. Default: any. */
  triggers?: readonly Trigger[];
  /** Fill `snapshot.previous`. */
  previous?: boolean;
  /** A condition, such as `Ready`, that the host sets to False when a call or a write fails. */
  failureCondition?: string;
  /** The period of a full pass. Default: none. */
  resync?: Duration;

  /** For a live object. */
  reconcile?: Handler<T, C>;
  /**
   * For an object that is being deleted or is no longer selected. Giving it declares a finalizer,
   * so the object waits until this calls `plan.release()`.
   */
  cleanup?: Handler<T, C>;
  /** For an object that is gone, or no longer selected when there is no `cleanup`. Best effort. */
  tombstone?: Handler<T, C>;
}

/** A controller for a plugin whose config is a `C`. */
export interface Controller<C = unknown> {
  readonly kind: KindName;
  /** Its entry in the manifest. */
  readonly describe: () => Record<string, unknown>;
  /** Runs the handler for the object's state. */
  readonly call: (
    snapshot: HostSnapshot,
    plan: HostPlan,
    environment: HostEnvironment,
    config: () => C,
  ) => void | Promise<void>;
}

/** Declares the controller for a kind, or for each kind that matches a pattern. */
export function controller<T extends KubernetesObject = Untyped, C = unknown>(
  kind: Kind<T> | KindPattern,
  options: ControllerOptions<T, C>,
): Controller<C> {
  const { reconcile, cleanup, tombstone } = options;
  if (!reconcile && !cleanup && !tombstone) {
    throw new TypeError(
      `the controller for ${kind.kind} has no handler: give it reconcile, cleanup or tombstone`,
    );
  }
  const handlers = {
    live: reconcile,
    deleting: cleanup,
    unselected: cleanup ?? tombstone,
    gone: tombstone,
  };
  // An object that has only metadata would not fit its kind's schema.
  const decoded = options.cache === "metadata" ? kindName(kind) : kind;
  return {
    kind,
    describe: () => describe(kind, options),
    call(host, plan, environment, config) {
      const handler = handlers[host.state() as keyof typeof handlers];
      if (!handler) return;
      const mistakes = new Mistakes(kind, options, environment);
      const snapshot = new Snapshot<T, C>(
        decoded,
        host,
        environment,
        config,
        mistakes.noteUse,
      );
      const { object } = snapshot;
      const given = stringifyJson(object);
      const returned: unknown = handler(
        object,
        snapshot,
        new Plan(plan, mistakes.noteUse),
      );
      const check = (value: unknown): void => {
        mistakes.checkEffects(value, given, object);
      };
      if (returned instanceof Promise) return returned.then(check);
      check(returned);
      return undefined;
    },
  };
}

function describe<T extends KubernetesObject, C>(
  kind: KindName,
  options: ControllerOptions<T, C>,
): Record<string, unknown> {
  const {
    labels,
    annotations,
    fields,
    triggers,
    cache,
    projection,
    questions,
    owns,
    reads,
    writes,
    resync,
    cleanup,
    tombstone,
    ...rest
  } = options;
  return withoutDefaults({
    for: {
      ...withoutDefaults({
        ...kindOrPattern(kind),
        labels,
        annotations,
        fields,
        triggers,
        cache,
      }),
      ...(projection && { projection }),
    },
    owns: owns?.map(describeEntry),
    reads: reads?.map(describeEntry),
    writes: writes?.map(describeEntry),
    questions: questions && withoutDefaults(questions),
    finalizer: cleanup !== undefined,
    tombstones: tombstone !== undefined,
    resync: typeof resync === "number" ? `${milliseconds(resync)}ms` : resync,
    // A misspelt option stays in, so that the host refuses it even where no compiler has looked.
    ...rest,
    reconcile: undefined,
  });
}
