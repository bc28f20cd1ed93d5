// The entries of `owns`, `reads` and `writes`.

import type { KindName, Selector } from "./kind.js";
import { type Subresource, withoutDefaults } from "./options.js";
import { kindOrPattern } from "./pattern.js";

/** A kind or a pattern under `owns` or `reads`, with options. */
export interface Watched {
  kind: KindName;
  /** The kind need not exist. Until it does, reads find nothing and writes fail. */
  optional?: boolean;
  /** The plugin sees only objects whose labels match, and its children must match. */
  selector?: Selector;
  /** `metadata`: reads give only that. `none`: every read asks the API server. Default: `full`. */
  cache?: "full" | "metadata" | "none";
  /**
   * The fields that the plugin reads, as dotted paths. It is given no others, whatever their type
   * says, and a change to another needs no call. Default: all.
   */
  projection?: readonly string[];
}

/** A kind or a pattern under `writes`, with options. */
export interface Written extends Watched {
  /** Default: `apply`, which covers `unapply`. */
  verbs?: readonly ("apply" | "patch" | "delete" | "evict")[];
  subresources?: readonly Subresource[];
}

/** An entry as the manifest has it. */
export function describeEntry(
  entry: KindName | Written,
): Record<string, unknown> {
  if ("apiVersion" in entry) return { ...kindOrPattern(entry) };
  const { kind, verbs, projection, ...rest } = entry;
  const onlyApply = verbs?.length === 1 && verbs[0] === "apply";
  return {
    ...withoutDefaults({
      ...kindOrPattern(kind),
      ...rest,
      verbs: onlyApply ? undefined : verbs,
    }),
    // An empty list is no default: it leaves only the metadata.
    ...(projection && { projection }),
  };
}
