// The exports of the WebAssembly component. `tholepin build` wires a plugin to them; authors
// never import this. Every exception ends as a failure, or as a crash that names a file and line.

import * as environment from "tholepin:controller/environment@1.1.0";
import {
  Failure as HostFailure,
  Plan,
} from "tholepin:controller/reconciling@1.1.0";

import { Failure, Permanent, Transient } from "../failure.js";
import { type HostPlan, type HostSnapshot, isError } from "../host.js";
import { parseJson, stringifyJson } from "../json.js";
import { fullName, type KubernetesObject } from "../kind.js";
import { show } from "../log.js";
import { places } from "../mistakes.js";
import { encodeOptions } from "../options.js";
import {
  admissionOf,
  controllersOf,
  conversionsOf,
  describe,
  lazyConfig,
  type Plugin,
} from "../plugin.js";
import { adviceFor, finishBuilding } from "./globals.js";

type Result<T, E> = { tag: "ok"; val: T } | { tag: "err"; val: E };

type Call = HostSnapshot & { controller(): number };

export interface Guest {
  describe: (config: string) => Result<string, string>;
  reconcile: (snapshot: Call) => Promise<Result<HostPlan, object>>;
  admission: {
    admit: (request: string, snapshot: Call) => Promise<Result<string, object>>;
  };
  conversion: {
    convert: (
      entry: number,
      config: string,
      objects: string[],
    ) => Result<string[], string>;
  };
}

/** `locate` turns the engine's stack trace into lines about the author's files. */
export function serve(
  plugin: Plugin | undefined,
  locate: (stack: string) => string,
): Guest {
  if (!(plugin?.controllers ?? plugin?.admission ?? plugin?.conversions)) {
    throw new TypeError(
      "the default export is not a plugin: write `export default plugin({ controllers: [...] })`",
    );
  }
  finishBuilding();
  places.locate = locate;

  const crash = (error: unknown, prefix = ""): never =>
    environment.crash(
      prefix +
        (isError(error)
          ? `${String(error)}${adviceFor(error)}${locate(error.stack ?? "")}`
          : `the plugin threw ${show(error)}, which has no file and line: throw an Error`),
    );

  const withSnapshot = async <T>(
    snapshot: Call,
    run: (config: () => unknown) => Promise<T>,
  ): Promise<Result<T, object>> => {
    try {
      const config = lazyConfig(plugin, () => snapshot.config());
      return { tag: "ok", val: await run(config) };
    } catch (error) {
      if (!(error instanceof Failure)) return crash(error);
      const options = encodeOptions({
        reason: error.reason,
        permanent: error instanceof Permanent,
        retryAfterMs: error instanceof Transient ? error.retryAfter : undefined,
      });
      return { tag: "err", val: new HostFailure(error.message, options) };
    }
  };

  return {
    describe(config) {
      try {
        return { tag: "ok", val: stringifyJson(describe(plugin, config)) };
      } catch (error) {
        return error instanceof Failure
          ? { tag: "err", val: error.message }
          : crash(error);
      }
    },

    reconcile: (snapshot) =>
      withSnapshot(snapshot, async (config) => {
        const controllers = controllersOf(plugin, config);
        const controller = declared(
          "controllers",
          controllers[snapshot.controller()],
        );
        const plan = new Plan();
        await controller.call(snapshot, plan, environment, config);
        return plan;
      }),

    admission: {
      admit: (request, snapshot) =>
        withSnapshot(snapshot, (config) => {
          const webhooks = admissionOf(plugin, config);
          const webhook = declared(
            "admission",
            webhooks[snapshot.controller()],
          );
          return webhook.call(request, snapshot, environment, config);
        }),
    },

    conversion: {
      convert(entry, configText, objects) {
        let current: string | undefined;
        try {
          const config = lazyConfig(plugin, () => configText);
          const conversion = declared(
            "conversions",
            conversionsOf(plugin, config)[entry],
          );
          const converted = [];
          for (current of objects)
            converted.push(conversion.call(current, config));
          return { tag: "ok", val: converted };
        } catch (error) {
          const prefix = current
            ? `${fullName(parseJson(current) as KubernetesObject)}: `
            : "";
          return error instanceof Failure
            ? { tag: "err", val: prefix + error.message }
            : crash(error, prefix);
        }
      },
    },
  };
}

/** The host calls an entry by its place in the manifest. */
function declared<T>(list: string, entry: T | undefined): T {
  if (!entry)
    throw new RangeError(
      `the plugin's ${list} must depend on its config alone`,
    );
  return entry;
}
