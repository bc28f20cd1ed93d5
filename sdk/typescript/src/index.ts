// A Tholepin plugin is a function from a snapshot to a plan. Start with `plugin` and `controller`.

// eslint-disable-next-line @typescript-eslint/triple-slash-reference -- ambient modules cannot be imported
/// <reference path="../yaml.d.ts" preserve="true" />

export type { Watched, Written } from "./access.js";
export { mutating, validating } from "./admission.js";
export type { AdmissionHandler, Webhook, WebhookOptions } from "./admission.js";
export { controller } from "./controller.js";
export type {
  Controller,
  ControllerOptions,
  Handler,
  SpecialVerb,
  Trigger,
} from "./controller.js";
export { conversion } from "./conversion.js";
export type { Conversion } from "./conversion.js";
export type { Duration } from "./duration.js";
export { Failure, Permanent, Transient } from "./failure.js";
export type { FailureOptions, TransientOptions } from "./failure.js";
export type { Pairs, Reply, RequestOptions } from "./http.js";
export { parseJson, stringifyJson } from "./json.js";
export type { Json } from "./json.js";
export { kind } from "./kind.js";
export type {
  AnyObject,
  DeepPartial,
  Fields,
  Int64,
  Kind,
  KindName,
  KubernetesObject,
  LabelSelector,
  ObjectMeta,
  Reference,
  Selector,
  Stored,
  Target,
  Untyped,
} from "./kind.js";
export type { Log } from "./log.js";
export { counter, gauge, histogram } from "./metric.js";
export type {
  HistogramOptions,
  Metric,
  MetricOptions,
  MetricType,
} from "./metric.js";
export type {
  ApplyOptions,
  ChildOptions,
  CreateOptions,
  DeleteOptions,
  EvictOptions,
  PatchOptions,
  Propagation,
  PruneOptions,
  Strategy,
  Subresource,
  UnapplyOptions,
  WriteOptions,
} from "./options.js";
export { pattern } from "./pattern.js";
export type { KindPattern } from "./pattern.js";
export type { ConditionOptions, ConditionStatus, Plan } from "./plan.js";
export { plugin } from "./plugin.js";
export type { ConfigSchema, Crd, FromConfig, Plugin } from "./plugin.js";
export type {
  AccessReviewSpec,
  AccessReviewStatus,
  PodLogOptions,
  Questions,
  Token,
  TokenOptions,
} from "./question.js";
export type { ListOptions, Reader } from "./reader.js";
export type {
  AdmissionRequest,
  Denial,
  Incoming,
  Operation,
  User,
  Verdict,
} from "./review.js";
export type { Schema } from "./schema.js";
export { singleton } from "./singleton.js";
export type { SingletonOptions } from "./singleton.js";
export type { FailedWrite, LastFailure, Snapshot, State } from "./snapshot.js";
