// Fits the engine's globals to the sandbox, before any of the author's code can capture them.
// In a call, `Date`, `Math.random` and `crypto` read WASI, which the host answers from the snapshot.

import * as environment from "tholepin:controller/environment@1.1.0";

import { logTo } from "../log.js";

function replace(
  owner: object,
  name: string,
  value: (...values: unknown[]) => unknown,
): void {
  Object.defineProperty(owner, name, {
    configurable: true,
    writable: true,
    value,
  });
}

function refuse(name: string, advice: string): void {
  replace(globalThis, name, () => {
    throw new Error(`${name} cannot work in a plugin: ${advice}`);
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

// Top-level code runs during the build, where the engine traps on a request for random bytes.
// Packages may keep a reference to these functions, so the wrappers stay for good.
let building = true;

// Packages use it at load for unique names, which a sequence serves as well.
const random = Math.random.bind(Math);
let step = 0;
Math.random = () => (building ? (++step * Math.SQRT2) % 1 : random());

for (const name of ["getRandomValues", "randomUUID"] as const) {
  const native = crypto[name].bind(crypto) as (...values: unknown[]) => unknown;
  replace(crypto, name, (...values) => {
    if (building)
      throw new Error(
        `crypto.${name} would put one fixed value into the module, for every call`,
      );
    return native(...values);
  });
}

/** Top-level code has run. From now on there is a host, for random values and for `console`. */
export function finishBuilding(): void {
  building = false;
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
