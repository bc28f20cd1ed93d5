// The two exports of the WebAssembly component. `tholepin build` wires a plugin to them; authors
// never import this. Every exception ends as a failure, or as a crash that names a file and line.

import * as environment from "tholepin:controller/environment@1.1.0";
import {
  Failure as HostFailure,
  Plan,
} from "tholepin:controller/reconciling@1.1.0";

import { Failure, Permanent, Transient } from "../failure.js";
import { type HostPlan, type HostSnapshot, isError } from "../host.js";
import { stringifyJson } from "../json.js";
import { encodeOptions } from "../options.js";
import { controllersOf, describe, lazyConfig, type Plugin } from "../plugin.js";
import { show } from "../snapshot.js";
import { adviceFor, finishBuilding } from "./globals.js";

type Result<T, E> = { tag: "ok"; val: T } | { tag: "err"; val: E };

export interface Guest {
  describe: (config: string) => Result<string, string>;
  reconcile: (
    snapshot: HostSnapshot & { controller(): number },
  ) => Promise<Result<HostPlan, object>>;
}

/** `locate` turns the engine's stack trace into lines about the author's files. */
export function serve(
  plugin: Plugin | undefined,
  locate: (stack: string) => string,
): Guest {
  if (!plugin?.controllers) {
    throw new TypeError(
      "the default export is not a plugin: write `export default plugin({ controllers: [...] })`",
    );
  }
  finishBuilding();

  const crash = (error: unknown): never =>
    environment.crash(
      isError(error)
        ? `${String(error)}${adviceFor(error)}${locate(error.stack ?? "")}`
        : `the plugin threw ${show(error)}, which has no file and line: throw an Error`,
    );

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

    async reconcile(snapshot) {
      try {
        const config = lazyConfig(plugin, () => snapshot.config());
        const controller = controllersOf(plugin, config)[snapshot.controller()];
        if (!controller)
          throw new RangeError(
            "the plugin's controllers must depend on its config alone",
          );
        const plan = new Plan();
        await controller.call(snapshot, plan, environment, config);
        return { tag: "ok", val: plan };
      } catch (error) {
        if (!(error instanceof Failure)) return crash(error);
        const options = encodeOptions({
          reason: error.reason,
          permanent: error instanceof Permanent,
          retryAfterMs:
            error instanceof Transient ? error.retryAfter : undefined,
        });
        return { tag: "err", val: new HostFailure(error.message, options) };
      }
    },
  };
}
