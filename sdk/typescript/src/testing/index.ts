// Runs a plugin's logic natively, under `node --test` or any other runner, with no WebAssembly and
// no cluster. It does not check a plan as the host does: `tholepin test` does that.

import { stringifyJson } from "../json.js";
import {
  type Kind,
  kindName,
  type KubernetesObject,
  type Untyped,
} from "../kind.js";
import { kindOrPattern, KindPattern } from "../pattern.js";
import { controllersOf, describe, lazyConfig, type Plugin } from "../plugin.js";
import { SINGLETON } from "../singleton.js";
import { Snapshot } from "../snapshot.js";
import { matches } from "./pattern.js";
import { FakePlan, Recorder } from "./plan.js";
import {
  FakeHost,
  type FakeRequest,
  type Given,
  type LogLine,
} from "./snapshot.js";

export { admit, type Admitted, type GivenRequest } from "./admission.js";
export { type Action, type Condition, FakePlan, type Sample } from "./plan.js";
export type { FakeReply, FakeRequest, Given, LogLine } from "./snapshot.js";

/** What a reconcile did. */
export interface Outcome {
  plan: FakePlan;
  requests: FakeRequest[];
  log: LogLine[];
}

/**
 * Reconciles `given.object` as the host would: its kind picks the controller, and its state the
 * handler. Without an object, it runs the plugin's `singleton`. Rejects with whatever the handler throws.
 */
export async function reconcile<C>(
  plugin: Plugin<C>,
  given: Partial<Given> = {},
): Promise<Outcome> {
  const config = lazyConfig(plugin, () => stringifyJson(given.config ?? {}));
  config();
  const object: KubernetesObject = given.object ?? SINGLETON;
  const fitting = controllersOf(plugin, config).filter(({ kind }) =>
    matches(kindOrPattern(kind), object),
  );
  const controller =
    fitting.find(({ kind }) => !(kind instanceof KindPattern)) ??
    (given.object && fitting[0]);
  if (!controller)
    throw new TypeError(
      given.object
        ? `the plugin has no controller for ${object.apiVersion} ${object.kind}`
        : "the plugin has no singleton: give the test an object",
    );

  const watched = controller.describe().for as { cache?: string } | undefined;
  const cached = (whole: KubernetesObject): KubernetesObject =>
    watched?.cache === "metadata"
      ? { ...kindName(whole), metadata: whole.metadata }
      : whole;
  const host = new FakeHost({
    ...given,
    object: cached(object),
    previous: given.previous && cached(given.previous),
  });
  const recorder = new Recorder(object.metadata?.name);
  await controller.call(host, recorder, host, config);
  return {
    plan: new FakePlan(recorder),
    requests: host.requests,
    log: host.lines,
  };
}

/** A snapshot to pass, with a `new FakePlan()`, to a handler or to any function that takes one. */
export function fakeSnapshot<T extends KubernetesObject = Untyped, C = unknown>(
  kind: Kind<T> | KindPattern,
  given: Given & { object: NoInfer<T>; config?: C },
): Snapshot<T, C> {
  const host = new FakeHost(given);
  return new Snapshot(kind, host, host, () => (given.config ?? {}) as C);
}

/** What the plugin declares for this config. Throws `Permanent` if it refuses the config. */
export function manifest<C>(
  plugin: Plugin<C>,
  config: unknown = {},
): Record<string, unknown> {
  return describe(plugin, stringifyJson(config));
}
