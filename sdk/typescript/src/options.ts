// The options of a plan's writes, and how any options reach the host. Those at their default are left
// out, so that a plugin runs on every host that knows the options it really uses. Unknown ones are
// passed on for the host to refuse.

import { stringifyJson } from "./json.js";

/**
 * What to do with a child that differs: update it, delete it and make it again, or leave it.
 * `byMetadata` updates it too, but a field outside `metadata` counts as up to date while the plugin
 * owns it, whatever its value. Put a hash of those values in an annotation.
 */
export type Strategy = "inPlace" | "recreate" | "createOnly" | "byMetadata";
export type Propagation = "Background" | "Foreground" | "Orphan";
export type Subresource =
  | "status"
  | "scale"
  | "approval"
  | "binding"
  | "resize"
  | "ephemeralcontainers";

export interface CreateOptions extends Pick<WriteOptions, "onError"> {
  /** Default: `inPlace`. */
  strategy?: Strategy;
}

export interface ChildOptions extends CreateOptions {
  /** Take an object of this name that has no controller. */
  adopt?: boolean;
}

export interface PruneOptions {
  /** Default: `Background`. */
  propagation?: Propagation;
}

export interface WriteOptions {
  /** Only if the object is still as this call read it; otherwise reconcile again. */
  ifUnchanged?: boolean;
  /** `continue`: go on with the rest of the plan, and fail at the end. Default: `stop`. */
  onError?: "stop" | "continue";
}

export interface UnapplyOptions extends WriteOptions {
  /**
   * For `scale`, give `spec.replicas`; for `approval`, `status.conditions`; for `binding`,
   * `spec.nodeName`; for `resize` and `ephemeralcontainers`, the pod's `spec`.
   */
  subresource?: Subresource;
}

export interface ApplyOptions extends UnapplyOptions {
  /** Default: `create`. The reconciled object, a child and a subresource are never created. */
  ifAbsent?: "create" | "skip";
}

export interface PatchOptions extends UnapplyOptions {
  /** Default: `merge`. */
  patchType?: "merge" | "json" | "strategic";
}

export interface EvictOptions extends WriteOptions {
  /** 0 means at once. Default: the object's own. */
  gracePeriodSeconds?: number;
}

export interface DeleteOptions extends EvictOptions, PruneOptions {}

const DEFAULTS = new Map<string, unknown>([
  ["strategy", "inPlace"],
  ["propagation", "Background"],
  ["patchType", "merge"],
  ["ifAbsent", "create"],
  ["onError", "stop"],
  ["cache", "full"],
]);

/** A copy without what is unset, false, an empty list or at its default. */
export function withoutDefaults(options: object): Record<string, unknown> {
  const given: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(options) as [string, unknown][]) {
    const unset =
      value === undefined ||
      value === false ||
      (Array.isArray(value) && value.length === 0);
    if (!unset && value !== DEFAULTS.get(name)) given[name] = value;
  }
  return given;
}

export function encodeOptions(options: object | undefined): string {
  return options ? stringifyJson(withoutDefaults(options)) : "{}";
}
