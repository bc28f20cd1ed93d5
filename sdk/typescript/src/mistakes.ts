// Notices the mistakes that would otherwise pass in silence, or be named only in the host's words.
// Each gets a line in the log. None changes the call's result.

import type { HostEnvironment } from "./host.js";
import { parseJson, stringifyJson } from "./json.js";
import type { KindName } from "./kind.js";

/** What a kind is used for. All but `status` are also lists of a controller's options. */
export type Use = "reads" | "owns" | "writes" | "status";

/** Is told of each use of a kind. */
export type NoteUse = (use: Use, kind?: Partial<KindName>) => void;

type Entry = KindName | { kind: KindName };

const STATUS = "plan.status(...) or plan.condition(...)";

/** Turns a stack trace into the place in the author's code. Only the sandbox can. */
export const places = { locate: (stack: string): string => stack.slice(0, 0) };

/** Watches one call. */
export class Mistakes {
  readonly #uses = new Set<Use>();
  readonly #own: KindName;
  readonly #declared: Partial<Record<Use, readonly Entry[]>>;
  readonly #environment: HostEnvironment;

  constructor(
    own: KindName,
    declared: Partial<Record<Use, readonly Entry[]>>,
    environment: HostEnvironment,
  ) {
    this.#own = own;
    this.#declared = declared;
    this.#environment = environment;
  }

  #warn(text: string): void {
    this.#environment.log("warn", `probable mistake: ${text}`);
  }

  readonly noteUse: NoteUse = (use, used) => {
    this.#uses.add(use);
    if (!used?.apiVersion || "group" in used) return;
    const { owns = [], writes = [], reads = [] } = this.#declared;
    const allowing =
      use === "owns"
        ? owns
        : [this.#own, ...owns, ...writes, ...(use === "reads" ? reads : [])];
    const allows = (entry: Entry): boolean => {
      const kind = "apiVersion" in entry ? entry : entry.kind;
      return (
        "group" in kind ||
        (kind.apiVersion === used.apiVersion && kind.kind === used.kind)
      );
    };
    if (allowing.some(allows)) return;
    const [place = ""] = places.locate(new Error().stack ?? "").split("\n");
    this.#warn(
      `${String(used.kind)} is not declared for this${place}: add \`${use}: [${String(used.kind)}]\` to the controller's options`,
    );
  };

  /** `object` is what the handler has left of the one whose JSON is `given`. */
  checkEffects(returned: unknown, given: string, object: object): void {
    if (typeof returned === "object" && returned !== null) {
      this.#warn(
        `the host does not see what a handler returns: call ${STATUS} for the status, and plan.child(...) for a child`,
      );
    }
    if (this.#uses.has("writes") || stringifyJson(object) === given) return;
    const before = parseJson(given) as Record<string, unknown>;
    const after = object as Record<string, unknown>;
    const changed = Object.keys({ ...before, ...after }).filter(
      (name) => stringifyJson([before[name]]) !== stringifyJson([after[name]]),
    );
    const lost = "a change to the object itself is not saved: call";
    if (changed.includes("status") && !this.#uses.has("status"))
      this.#warn(`${lost} ${STATUS}`);
    // A handler that plans children may have filled in the spec's defaults for its own use.
    const plans = this.#uses.has("owns") || this.#uses.has("status");
    if (
      changed.includes("metadata") ||
      (!plans && changed.some((name) => name !== "status"))
    )
      this.#warn(`${lost} plan.apply(...) with the fields to set`);
  }
}
