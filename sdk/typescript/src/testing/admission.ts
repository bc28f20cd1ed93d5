// Sends one request through a plugin's admission webhooks, in the API server's order.

import type { Webhook } from "../admission.js";
import type { HostReader } from "../host.js";
import { parseJson, stringifyJson } from "../json.js";
import type { KubernetesObject, Selector } from "../kind.js";
import { admissionOf, lazyConfig, type Plugin } from "../plugin.js";
import type { Denial, Operation, User } from "../review.js";
import { matches } from "./pattern.js";
import { selects } from "./selector.js";
import { FakeHost, type Given, type LogLine } from "./snapshot.js";

/** A request for a `T`, and the cluster that it meets. */
export interface GivenRequest<T extends KubernetesObject> extends Pick<
  Given,
  "previous" | "objects" | "config" | "time"
> {
  object: T;
  /** Default: `UPDATE` if there is a `previous` object, else `CREATE`. */
  operation?: Operation;
  subresource?: string;
  user?: Partial<User>;
  dryRun?: boolean;
}

/** What became of a request. */
export interface Admitted<T extends KubernetesObject> {
  allowed: boolean;
  /** The object after any mutation. The one that the test gave is never changed. */
  object: T;
  changed: boolean;
  denials: Denial[];
  warnings: string[];
  log: LogLine[];
}

const NAMESPACE = { apiVersion: "v1", kind: "Namespace" };

/**
 * Runs the mutating and then the validating webhook for `given.object`. A webhook whose operations or
 * selectors leave the request out is not called. Rejects with whatever a handler throws.
 */
export async function admit<T extends KubernetesObject, C>(
  plugin: Plugin<C>,
  given: GivenRequest<T>,
): Promise<Admitted<T>> {
  const config = lazyConfig(plugin, () => stringifyJson(given.config ?? {}));
  config();
  const webhooks = admissionOf(plugin, config)
    .filter(({ kind }) => matches(kind, given.object))
    .sort(
      (a, b) => Number(b.type === "mutating") - Number(a.type === "mutating"),
    );
  if (webhooks.length === 0)
    throw new TypeError(
      `the plugin has no webhook for ${given.object.apiVersion} ${given.object.kind}`,
    );

  const operation = given.operation ?? (given.previous ? "UPDATE" : "CREATE");
  const request = stringifyJson({
    operation,
    subresource: given.subresource,
    dryRun: given.dryRun ?? false,
    user: { username: "test", groups: [], ...given.user },
  });
  // The state `gone` keeps the object, which is not stored yet, out of `get` and `list`.
  const cluster = new FakeHost({ ...given, state: "gone" });
  const outcome: Admitted<T> = {
    allowed: true,
    object: given.object,
    changed: false,
    denials: [],
    warnings: [],
    log: cluster.lines,
  };
  const host: HostReader = {
    object: () =>
      stringifyJson({
        ...outcome.object,
        metadata: outcome.object.metadata ?? {},
      }),
    previous: () => cluster.previous(),
    config: () => cluster.config(),
    get: (reference) => cluster.get(reference),
    list: (kind, options) => cluster.list(kind, options),
  };
  for (const webhook of webhooks) {
    const current = { ...given, operation, object: outcome.object };
    if (!outcome.allowed || !reaches(current, webhook)) continue;
    const answer = await webhook.call(request, host, cluster, config);
    const {
      denials = [],
      warnings = [],
      after,
    } = parseJson(answer) as {
      denials?: Denial[];
      warnings?: string[];
      after?: T;
    };
    outcome.allowed = denials.length === 0;
    outcome.denials.push(...denials);
    outcome.warnings.push(...warnings);
    outcome.changed ||= after !== undefined;
    outcome.object = after ?? outcome.object;
  }
  return outcome;
}

function reaches<C>(
  given: GivenRequest<KubernetesObject> & { operation: Operation },
  webhook: Webhook<C>,
): boolean {
  const entry = webhook.describe() as {
    for: { labels?: Selector };
    operations?: Operation[];
    subresources?: string[];
    namespaceSelector?: Selector;
  };
  const { operations = ["CREATE", "UPDATE"], subresources = [] } = entry;
  return (
    operations.includes(given.operation) &&
    (!given.subresource || subresources.includes(given.subresource)) &&
    // The API server calls a webhook if either the old or the new object has the labels.
    [given.object, given.previous].some(
      (object) =>
        object && selects(entry.for.labels ?? "", object.metadata?.labels),
    ) &&
    (!entry.namespaceSelector ||
      inSelectedNamespace(given, entry.namespaceSelector))
  );
}

function inSelectedNamespace(
  { object, objects = [] }: GivenRequest<KubernetesObject>,
  selector: Selector,
): boolean {
  if (matches(NAMESPACE, object))
    return selects(selector, object.metadata?.labels);
  const name = object.metadata?.namespace;
  if (!name) return true;
  const namespace = objects.find(
    (other) => matches(NAMESPACE, other) && other.metadata?.name === name,
  );
  if (!namespace)
    throw new TypeError(
      `the webhook selects namespaces: add the Namespace ${name} to the test's objects`,
    );
  return selects(selector, namespace.metadata?.labels);
}
