// Which objects a kind or a pattern covers in the fakes, by the host's rules.

import type { KindName } from "../kind.js";
import type { KindOrPattern } from "../pattern.js";

const NEVER_MATCHED = [
  "/Event",
  "events.k8s.io/Event",
  "coordination.k8s.io/Lease",
];

export function matches(
  wanted: KindOrPattern,
  { apiVersion, kind }: KindName,
): boolean {
  if ("apiVersion" in wanted)
    return wanted.apiVersion === apiVersion && wanted.kind === kind;
  const group = apiVersion.replace(/\/?[^/]*$/, "");
  return (
    !NEVER_MATCHED.includes(`${group}/${kind}`) &&
    (wanted.kind === "*" || wanted.kind === kind) &&
    (wanted.group.startsWith("*")
      ? group.endsWith(wanted.group.slice(1))
      : group === wanted.group)
  );
}
