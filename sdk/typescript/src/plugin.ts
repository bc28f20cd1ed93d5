// A plugin: controllers, webhooks, CRDs, endpoints and metrics, each of which may depend on the
// operator's config.

import type { StandardSchemaV1 } from "@standard-schema/spec";

import type { Webhook } from "./admission.js";
import type { Controller } from "./controller.js";
import type { Conversion } from "./conversion.js";
import { Permanent } from "./failure.js";
import { parseJson } from "./json.js";
import type { Metric } from "./metric.js";
import { withoutDefaults } from "./options.js";

/**
 * Checks the operator's config and gives it a type: a Standard Schema (Valibot, Zod, ArkType), or a
 * function that throws `Permanent` on a bad one.
 */
export type ConfigSchema<C> =
  StandardSchemaV1<unknown, C> | ((config: unknown) => C);

/** A value, or a function that makes it from the config. */
export type FromConfig<V, C> = V | ((config: C) => V);

/** CustomResourceDefinitions as YAML or JSON text. With `group`, they are installed under that API group. */
export type Crd = string | { text: string; group?: string };

export interface Plugin<C = unknown> {
  /** A config that it refuses stops the load, and the last good version keeps running. */
  readonly config?: ConfigSchema<C>;
  readonly crds?: FromConfig<readonly Crd[], NoInfer<C>>;
  /** Names for `snapshot.fetch`. The operator gives each its URL and credentials. */
  readonly endpoints?: FromConfig<readonly string[], NoInfer<C>>;
  /** What `counter`, `gauge` and `histogram` return. The host serves them at `/metrics`. */
  readonly metrics?: FromConfig<readonly Metric[], NoInfer<C>>;
  /** At most one for each kind. A plugin that has webhooks needs none. */
  readonly controllers?: FromConfig<
    readonly Controller<NoInfer<C>>[],
    NoInfer<C>
  >;
  /** What `mutating` and `validating` return: at most one of each for a kind. */
  readonly admission?: FromConfig<readonly Webhook<NoInfer<C>>[], NoInfer<C>>;
  /** What `conversion` returns. Every version of a CRD must lead to every other. */
  readonly conversions?: FromConfig<
    readonly Conversion<NoInfer<C>>[],
    NoInfer<C>
  >;
}

/** Declares a plugin. Make it the default export of the package's entry file. */
export function plugin<C = unknown>(definition: Plugin<C>): Plugin<C> {
  return definition;
}

/** The config, fetched and checked on first use: many calls never look at it. */
export function lazyConfig<C>(
  plugin: Pick<Plugin<C>, "config">,
  text: () => string,
): () => C {
  let checked: { value: C } | undefined;
  return () =>
    (checked ??= { value: check(plugin.config, parseJson(text())) }).value;
}

export function controllersOf<C>(
  plugin: Plugin<C>,
  config: () => C,
): readonly Controller<C>[] {
  return resolve(plugin.controllers ?? [], config);
}

export function admissionOf<C>(
  plugin: Plugin<C>,
  config: () => C,
): readonly Webhook<C>[] {
  return resolve(plugin.admission ?? [], config);
}

export function conversionsOf<C>(
  plugin: Plugin<C>,
  config: () => C,
): readonly Conversion<C>[] {
  return resolve(plugin.conversions ?? [], config);
}

/** The manifest for this config. Throws `Permanent` if the config is refused. */
export function describe<C>(
  plugin: Plugin<C>,
  configText: string,
): Record<string, unknown> {
  const config = lazyConfig(plugin, () => configText);
  config();
  return withoutDefaults({
    crds: resolve(plugin.crds ?? [], config).map((crd) =>
      typeof crd === "string" ? { text: crd } : withoutDefaults(crd),
    ),
    endpoints: resolve(plugin.endpoints ?? [], config).map((name) => ({
      name,
    })),
    metrics: resolve(plugin.metrics ?? [], config).map(withoutDefaults),
    controllers: controllersOf(plugin, config).map((controller) =>
      controller.describe(),
    ),
    admission: admissionOf(plugin, config).map((webhook) => webhook.describe()),
    conversions: conversionsOf(plugin, config).map((conversion) =>
      conversion.describe(),
    ),
  });
}

function resolve<V, C>(
  value: FromConfig<readonly V[], C>,
  config: () => C,
): readonly V[] {
  return typeof value === "function" ? value(config()) : value;
}

function check<C>(schema: ConfigSchema<C> | undefined, config: unknown): C {
  if (!schema) return config as C;
  if (!("~standard" in schema)) return schema(config);

  const result = schema["~standard"].validate(config);
  if (result instanceof Promise)
    throw new TypeError("the plugin's config schema must not be asynchronous");
  if (!result.issues) return result.value;

  const problems = result.issues.map(({ path = [], message }) => {
    const field = path.map((step) =>
      String(typeof step === "object" ? step.key : step),
    );
    return `${["config", ...field].join(".")}: ${message}`;
  });
  throw new Permanent(problems.join("; "), { reason: "InvalidConfig" });
}
