// Runs a plugin's logic natively, under `node --test` or any other runner, with no WebAssembly and
// no cluster. It does not check a plan as the host does: `tholepin test` does that.

import { stringifyJson } from "../json.js";
import type { Kind, KubernetesObject } from "../kind.js";
import { controllersOf, describe, lazyConfig, type Plugin } from "../plugin.js";
import { Snapshot } from "../snapshot.js";
import { FakePlan, Recorder } from "./plan.js";
import {
  FakeHost,
  type FakeRequest,
  type Given,
  type LogLine,
} from "./snapshot.js";

export { type Action, type Condition, FakePlan } from "./plan.js";
export type { FakeReply, FakeRequest, Given, LogLine } from "./snapshot.js";

/** What a reconcile did. */
export interface Outcome {
  plan: FakePlan;
  requests: FakeRequest[];
  log: LogLine[];
}

/**
 * Reconciles `given.object` as the host would: its kind picks the controller, and its state the
 * handler. Rejects with whatever the handler throws.
 */
export async function reconcile<C>(
  plugin: Plugin<C>,
  given: Given,
): Promise<Outcome> {
  const host = new FakeHost(given);
  const config = lazyConfig(plugin, () => host.config());
  config();
  const { apiVersion, kind } = given.object;
  const controller = controllersOf(plugin, config).find(
    (candidate) =>
      candidate.kind.apiVersion === apiVersion && candidate.kind.kind === kind,
  );
  if (!controller)
    throw new TypeError(
      `the plugin has no controller for ${apiVersion} ${kind}`,
    );

  const recorder = new Recorder(given.object.metadata?.name);
  await controller.call(host, recorder, host, config);
  return {
    plan: new FakePlan(recorder),
    requests: host.requests,
    log: host.lines,
  };
}

/** A snapshot to pass, with a `new FakePlan()`, to a handler or to any function that takes one. */
export function fakeSnapshot<T extends KubernetesObject, C = unknown>(
  kind: Kind<T>,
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
