// An admission webhook: the requests that it judges, what it may read, and its answer to the host.

import { describeEntry, type Watched } from "./access.js";
import type { HostEnvironment, HostReader } from "./host.js";
import { parseJson, sameJson, stringifyJson } from "./json.js";
import {
  decode,
  type Kind,
  type KindName,
  type KubernetesObject,
  type Selector,
  type Untyped,
} from "./kind.js";
import { withoutDefaults } from "./options.js";
import { kindOrPattern } from "./pattern.js";
import {
  AdmissionRequest,
  type Incoming,
  type Operation,
  Verdict,
} from "./review.js";

/** Judges one request. An exception is no denial: the webhook's failure policy applies. */
export type AdmissionHandler<T extends KubernetesObject, C = unknown> = (
  object: Incoming<T>,
  request: AdmissionRequest<T, C>,
  verdict: Verdict,
) => void | Promise<void>;

export interface WebhookOptions<T extends KubernetesObject, C = unknown> {
  /** Default: `CREATE` and `UPDATE`. Only a validating webhook can have `DELETE`. */
  operations?: readonly Operation[];
  /** Also judge writes to these. */
  subresources?: readonly ("status" | "resize" | "ephemeralcontainers")[];
  /** Judge only objects whose labels match. */
  labels?: Selector;
  /** Judge only objects whose namespace's labels match. */
  namespaceSelector?: Selector;
  /** Kinds that it looks at. */
  reads?: readonly (KindName | Watched)[];
  admit: AdmissionHandler<T, C>;
}

/** An admission webhook for a plugin whose config is a `C`. */
export interface Webhook<C = unknown> {
  readonly type: "mutating" | "validating";
  readonly kind: KindName;
  /** Its entry in the manifest. */
  readonly describe: () => Record<string, unknown>;
  /** Runs the handler, and gives the answer as JSON text. */
  readonly call: (
    request: string,
    host: HostReader,
    environment: HostEnvironment,
    config: () => C,
  ) => Promise<string>;
}

/**
 * Declares a webhook whose handler changes objects in place, before they are stored. It may run twice
 * on one request, and must change nothing the second time.
 */
export function mutating<T extends KubernetesObject = Untyped, C = unknown>(
  kind: Kind<T>,
  options: WebhookOptions<T, C>,
): Webhook<C> {
  return webhook("mutating", kind, options);
}

/** Declares a webhook that may deny requests. It cannot change the object. */
export function validating<T extends KubernetesObject = Untyped, C = unknown>(
  kind: Kind<T>,
  options: WebhookOptions<T, C>,
): Webhook<C> {
  return webhook("validating", kind, options);
}

function webhook<T extends KubernetesObject, C>(
  type: Webhook["type"],
  kind: Kind<T>,
  { admit, labels, reads, ...rest }: WebhookOptions<T, C>,
): Webhook<C> {
  if (typeof admit !== "function")
    throw new TypeError(
      `the ${type} webhook for ${kind.kind} has no handler: give it admit`,
    );
  return {
    type,
    kind,
    describe: () =>
      withoutDefaults({
        // A misspelt option stays in, so that the host refuses it even where no compiler has looked.
        ...rest,
        type,
        for: withoutDefaults({ ...kindOrPattern(kind), labels }),
        reads: reads?.map(describeEntry),
      }),
    async call(text, host, environment, config) {
      const original = host.object();
      const object = decode(kind, original, "handled");
      const request = new AdmissionRequest(
        kind,
        text,
        host,
        environment,
        config,
      );
      const verdict = new Verdict();
      await admit(object, request, verdict);

      const { denials, warnings } = verdict;
      const mutates = type === "mutating" && denials.length === 0;
      // An object is plain data that keeps the fields that its type lacks, so the host needs no `before`.
      const after = mutates && differs(object, original) ? object : undefined;
      return stringifyJson(withoutDefaults({ denials, warnings, after }));
    },
  };
}

/** It compares the object as it would be sent, where a field that is `undefined` is absent. */
function differs(object: KubernetesObject, original: string): boolean {
  const text = stringifyJson(object);
  return text !== original && !sameJson(parseJson(text), parseJson(original));
}
