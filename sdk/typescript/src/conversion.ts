// A conversion webhook: one function from one version of a CRD to another.

import { isContainer, stringifyJson } from "./json.js";
import {
  decode,
  type Fields,
  type Kind,
  type KubernetesObject,
  type Untyped,
} from "./kind.js";
import type { Incoming } from "./review.js";

/** A conversion for a plugin whose config is a `C`. */
export interface Conversion<C = unknown> {
  /** Its entry in the manifest. */
  readonly describe: () => Record<string, unknown>;
  /** Converts one object, from JSON text to JSON text. */
  readonly call: (object: string, config: () => C) => string;
}

/**
 * Declares a function that returns an object of `from` at the version of `to`. The host sets
 * `apiVersion` and `kind`, and keeps the metadata. If the result has `metadata`, its labels and
 * annotations replace the object's. The status is lost unless the function copies it.
 */
export function conversion<
  From extends KubernetesObject = Untyped,
  To extends KubernetesObject = Untyped,
  C = unknown,
>(
  from: Kind<From>,
  to: Kind<To>,
  convert: (object: Incoming<From>, config: C) => Fields<NoInfer<To>>,
): Conversion<C> {
  if (from.kind !== to.kind)
    throw new TypeError(
      `a conversion stays within one kind, but ${from.kind} is not ${to.kind}`,
    );
  return {
    describe: () => ({
      kind: from.kind,
      from: from.apiVersion,
      to: to.apiVersion,
    }),
    call(text, config) {
      const converted = convert(decode(from, text, "handled"), config());
      if (!isContainer(converted) || converted instanceof Promise)
        throw new TypeError(
          "a conversion must return an object, and cannot be async",
        );
      return stringifyJson(to.of(converted));
    },
  };
}
