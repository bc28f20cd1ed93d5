// What the config's `webhooks` adds.

import {
  type AdmissionHandler,
  conversion,
  kind,
  mutating,
  Permanent,
  validating,
  type Webhook,
} from "@tholepin/sdk";
import { Namespace, Pod } from "@tholepin/sdk/k8s";

import { Probe } from "./kinds/probe.js";
import type { Config } from "./scenarios.js";

const addSidecar: AdmissionHandler<Pod> = (
  { metadata, spec },
  request,
  verdict,
) => {
  const namespace = request.get(Namespace, metadata.namespace ?? "");
  const team = namespace?.metadata.labels?.team;
  if (team !== undefined) metadata.labels = { ...metadata.labels, team };
  if (spec?.containers.every(({ name }) => name !== "sidecar")) {
    spec.containers.unshift({ name: "sidecar", image: "new" });
    verdict.warn("added a sidecar");
  }
};

const judge: AdmissionHandler<Probe, Config> = (probe, request, verdict) => {
  switch (probe.spec.scenario) {
    case "request":
      verdict.warn(
        [
          request.operation,
          request.subresource ?? "absent",
          request.dryRun ? "dry" : "real",
          request.user.username,
          request.user.groups.join(","),
          request.previous?.spec.scenario ?? "absent",
          request.config.greeting,
        ].join("/"),
      );
      break;
    case "deny":
      verdict.warn("careful");
      verdict.deny("is too large", { field: "spec.count" });
      verdict.deny("not today");
      break;
    case "error":
      throw new Error("it broke");
    case "crash":
      throw new TypeError("bang");
  }
};

export const admission: Webhook<Config>[] = [
  mutating(Pod, {
    labels: "app=web",
    namespaceSelector: "team",
    reads: [{ kind: Namespace, cache: "metadata" }],
    admit: addSidecar,
  }),
  validating(Probe, {
    operations: ["CREATE", "UPDATE", "DELETE"],
    subresources: ["status"],
    admit: judge,
  }),
];

const GaugeV1 = kind("conformance.tholepin.dev/v1", "Gauge");
const GaugeV2 = kind("conformance.tholepin.dev/v2", "Gauge");

export const conversions = [
  conversion(GaugeV1, GaugeV2, (gauge) => {
    const { size, ...rest } = (gauge.spec ?? {}) as { size?: string };
    if (size === undefined) return gauge;
    const [, width, height] = /^(\d+)x(\d+)$/.exec(size) ?? [];
    if (!width || !height) throw new Permanent(`"${size}" is not a size`);
    return {
      ...gauge,
      spec: { ...rest, width: Number(width), height: Number(height) },
    };
  }),
  conversion(GaugeV2, GaugeV1, (gauge) => {
    const { width, height, ...rest } = (gauge.spec ?? {}) as {
      width?: number;
      height?: number;
    };
    if (width === undefined && height === undefined) return gauge;
    return {
      ...gauge,
      spec: { ...rest, size: `${width ?? 0}x${height ?? 0}` },
    };
  }),
];
