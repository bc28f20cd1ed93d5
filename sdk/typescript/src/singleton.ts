// A controller with no object. It runs when the plugin loads, on its timers, and when something that
// it read changes.

import {
  type Controller,
  controller,
  type ControllerOptions,
} from "./controller.js";
import { kind, type KubernetesObject } from "./kind.js";
import type { Plan } from "./plan.js";
import type { Snapshot } from "./snapshot.js";

/** The kind of the placeholder that stands in for the object. */
export const SINGLETON = {
  apiVersion: "tholepin.dev/v1alpha1",
  kind: "Singleton",
};

export interface SingletonOptions<C = unknown> extends Pick<
  ControllerOptions<KubernetesObject, C>,
  "owns" | "reads" | "writes" | "questions" | "specialVerbs" | "resync"
> {
  /** It names a namespace in every read and write of a namespaced kind, and sets no status. */
  reconcile: (
    snapshot: Snapshot<KubernetesObject, C>,
    plan: Plan,
  ) => void | Promise<void>;
}

/** Declares a controller with no object. A plugin can have one. */
export function singleton<C = unknown>(
  options: SingletonOptions<C>,
): Controller<C> {
  const inner = controller(
    kind<KubernetesObject>(SINGLETON.apiVersion, SINGLETON.kind),
    {
      ...options,
      reconcile: (_, snapshot: Snapshot<KubernetesObject, C>, plan) =>
        options.reconcile(snapshot, plan),
    },
  );
  return {
    ...inner,
    describe() {
      const entry = inner.describe();
      delete entry.for;
      return entry;
    },
  };
}
