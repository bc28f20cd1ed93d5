// Kinds, objects and references. An object is plain data, never an instance of a class, so fields
// that its type does not name survive a round trip.

import type { ILabelSelector } from "@kubernetes-models/apimachinery/apis/meta/v1/LabelSelector";
import type { IObjectMeta } from "@kubernetes-models/apimachinery/apis/meta/v1/ObjectMeta";

import { Permanent } from "./failure.js";
import { parseJson } from "./json.js";
import { misfit, type Schema } from "./schema.js";

export type ObjectMeta = IObjectMeta;
export type LabelSelector = ILabelSelector;

/** Text as `kubectl -l` takes it (`"app=web,tier in (a,b)"`), or a `LabelSelector`. */
export type Selector = string | LabelSelector;

/** A 64-bit integer: a `number` up to 2^53, a `bigint` beyond. */
export type Int64 = number | bigint;

/** What names a kind. */
export interface KindName {
  readonly apiVersion: string;
  readonly kind: string;
}

/** What every object has. */
export interface KubernetesObject {
  apiVersion: string;
  kind: string;
  metadata?: ObjectMeta;
}

/** An object as plain JSON. */
export interface Untyped extends KubernetesObject {
  [field: string]: unknown;
}

/** A typed object or plain JSON. */
export type AnyObject = KubernetesObject | Untyped;

/** An object as the API server holds it. */
export type Stored<T> = T & {
  metadata: ObjectMeta & { name: string; uid: string; resourceVersion: string };
};

/** Names one object. Without a namespace, a namespaced one is in the reconciled object's. */
export interface Reference extends KindName {
  readonly name: string;
  readonly namespace?: string;
}

/** An object, or a reference to it. */
export type Target = Reference | KubernetesObject;

/** An object's fields other than `apiVersion` and `kind`. */
export type Fields<T> = {
  [K in keyof T as Exclude<K, "apiVersion" | "kind">]: T[K];
};

/** `T` with every field optional, at every depth. */
export type DeepPartial<T> = T extends object
  ? { [K in keyof T]?: DeepPartial<T[K]> }
  : T;

/** A kind whose objects have the type `T`. */
export class Kind<T extends KubernetesObject = Untyped> implements KindName {
  constructor(
    readonly apiVersion: string,
    readonly kind: string,
    readonly schema?: Schema,
  ) {}

  /** An object of this kind. The compiler checks its fields. */
  of(fields: Fields<T>): T {
    return {
      ...fields,
      apiVersion: this.apiVersion,
      kind: this.kind,
    } as unknown as T;
  }

  /** Like `of`, for `apply`: required fields may be left out. */
  partial(fields: DeepPartial<Fields<T>>): KubernetesObject {
    return this.of(fields as Fields<T>);
  }

  /** A reference to an object of this kind. */
  ref(name: string, namespace?: string): Reference {
    return {
      apiVersion: this.apiVersion,
      kind: this.kind,
      name,
      ...(namespace && { namespace }),
    };
  }

  /** The same kind and version in another API group, if one is given, as by the operator's config. */
  inGroup(group: string | undefined): Kind<T> {
    if (!group) return this;
    const version = this.apiVersion.slice(this.apiVersion.indexOf("/") + 1);
    return new Kind(`${group}/${version}`, this.kind, this.schema);
  }
}

/**
 * Names a kind. Its objects are plain JSON unless a type is given. With a schema, which
 * `tholepin codegen` writes, an object that does not fit is a permanent failure.
 */
export function kind<T extends KubernetesObject = Untyped>(
  apiVersion: string,
  name: string,
  schema?: Schema,
): Kind<T> {
  return new Kind(apiVersion, name, schema);
}

/** Only what names the kind. */
export function kindName({ apiVersion, kind }: KindName): KindName {
  return { apiVersion, kind };
}

export function referenceTo(target: Target): Reference {
  // An object may have a top-level field called `name`, and a reference never has metadata.
  const named =
    "metadata" in target ? target.metadata : (target as Partial<Reference>);
  if (!named?.name)
    throw new TypeError(`this ${target.kind} has no name: set metadata.name`);
  return kind(target.apiVersion, target.kind).ref(named.name, named.namespace);
}

/** `NAMESPACE/NAME`, for a message. An object under admission may have only a `generateName`. */
export function fullName({ metadata }: KubernetesObject): string {
  return [metadata?.namespace, metadata?.name || metadata?.generateName]
    .filter(Boolean)
    .join("/");
}

/** Reads an object from the host. With `cache: "metadata"`, one that was looked up has no body. */
export function decode<T extends KubernetesObject>(
  kind: Kind<T> | KindName,
  text: string,
  role: "handled" | "looked up",
): Stored<T> {
  const object = parseJson(text) as Stored<T>;
  if (!("schema" in kind && kind.schema)) return object;

  const problem = misfit(
    role === "handled" ? kind.schema : { ...kind.schema, required: [] },
    object,
  );
  if (problem) {
    throw new Permanent(
      `${kind.kind} ${fullName(object)} does not fit the plugin's types: ${problem}`,
      { reason: "InvalidObject" },
    );
  }
  return object;
}
