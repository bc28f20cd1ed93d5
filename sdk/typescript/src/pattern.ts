// Patterns, each of which stands for many kinds.

import { type KindName, kindName } from "./kind.js";

/** It fits wherever a controller declares a kind, and in `children` and `prune`. */
export class KindPattern implements KindName {
  /** `GROUP/*`, because a pattern names no version. */
  readonly apiVersion: string;

  constructor(
    readonly group: string,
    readonly kind: string,
  ) {
    this.apiVersion = `${group}/*`;
  }
}

/**
 * Stands for every kind that matches. `group` is `*`, a suffix such as `*.example.com`, or one group
 * (`""` is the core group). `kind` is `*` or one kind.
 */
export function pattern(group: string, kind = "*"): KindPattern {
  return new KindPattern(group, kind);
}

/** A kind or a pattern, as the host takes it. */
export type KindOrPattern = KindName | { group: string; kind: string };

export function kindOrPattern(given: KindName): KindOrPattern {
  return given instanceof KindPattern
    ? { group: given.group, kind: given.kind }
    : kindName(given);
}
