// Fits the engine's globals to the sandbox, before any of the author's code can capture them.
// `Date`, `Math.random` and `crypto` need nothing: they read WASI, which the host answers per call.

import * as environment from "tholepin:controller/environment@1.0.0";

import { logTo } from "../snapshot.js";

function refuse(name: string, advice: string): void {
  Object.defineProperty(globalThis, name, {
    configurable: true,
    writable: true,
    value() {
      throw new Error(`${name} cannot work in a plugin: ${advice}`);
    },
  });
}

refuse("fetch", "declare an endpoint and use snapshot.fetch");
refuse(
  "setTimeout",
  "time stands still during a call, so use plan.requeueAfter",
);
refuse(
  "setInterval",
  "time stands still during a call, so use plan.requeueAfter",
);

/** Sends `console` to the host's log, with levels. Not before the top-level code has run: it has no host. */
export function redirectConsole(): void {
  const log = logTo(environment);
  Object.assign(console, log, { log: log.info });
}

// These stay undefined, because packages test for them. Only their use is explained.
const ABSENT = new Map([
  ["Buffer is not defined", "use atob, btoa, TextEncoder and TextDecoder"],
  ["process is not defined", "take settings from snapshot.config"],
  ["Intl is not defined", "format by hand, or with toISOString"],
]);

/** What to add to the message of an error that comes from expecting Node.js. */
export function adviceFor(error: Error): string {
  const advice = ABSENT.get(error.message);
  return advice ? ` in the sandbox: ${advice}` : "";
}
