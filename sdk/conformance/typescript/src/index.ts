// The plugin that ../../README.md defines.

import {
  controller,
  type Controller,
  type ControllerOptions,
  type Handler,
  kind,
  type KubernetesObject,
  pattern,
  Permanent,
  plugin,
  singleton,
} from "@tholepin/sdk";
import {
  CertificateSigningRequest,
  ConfigMap,
  Deployment,
  Namespace,
  Pod,
  Secret,
  Service,
} from "@tholepin/sdk/k8s";

import crd from "../crd.yaml";
import gaugeCrd from "../gauge.crd.yaml";
import { capabilityScenarios, metrics } from "./capabilities.js";
import { engineScenarios } from "./engine.js";
import { Probe } from "./kinds/probe.js";
import { type Config, configMap, scenarios, Widget } from "./scenarios.js";
import { admission, conversions } from "./webhooks.js";

function config(given: unknown): Config {
  const {
    group,
    greeting = "hello",
    capabilities = false,
    webhooks = false,
  } = given as Partial<Config>;
  if (greeting === "") throw new Permanent("greeting is empty");
  return { group, greeting, capabilities, webhooks };
}

function announce<T extends KubernetesObject>(handler: string): Handler<T> {
  return (object, snapshot) =>
    snapshot.log.info(handler, snapshot.state, object.metadata.name);
}

const reconcile: Handler<Probe, Config> = (probe, snapshot, plan) => {
  const name = probe.spec.scenario;
  const scenario =
    scenarios[name] ?? capabilityScenarios[name] ?? engineScenarios[name];
  if (!scenario) throw new Permanent(`there is no scenario ${name}`);
  return scenario(probe, snapshot, plan);
};

function probes(
  group: string | undefined,
  {
    owns = [],
    reads = [],
    writes = [],
    ...added
  }: ControllerOptions<Probe, Config>,
): Controller<Config> {
  return controller(Probe.inGroup(group), {
    ...added,
    triggers: ["generation", "labels", "annotations"],
    owns: [ConfigMap, Pod, ...owns],
    reads: [
      { kind: Service, selector: "app=web" },
      { kind: Namespace, cache: "metadata" },
      { kind: Secret, cache: "none" },
      { kind: Widget, optional: true, projection: ["spec.colour"] },
      ...reads,
    ],
    writes: [
      {
        kind: Deployment,
        verbs: ["apply", "patch", "delete"],
        subresources: ["status", "scale"],
      },
      ...writes,
    ],
    previous: true,
    failureCondition: "Ready",
    resync: "10m",
    reconcile,
    cleanup(_, snapshot, plan) {
      plan.event("Cleanup", snapshot.state);
      plan.release();
    },
    tombstone: announce("tombstone"),
  });
}

/** What `capabilities` adds to the first controller. */
const additions: ControllerOptions<Probe, Config> = {
  owns: [pattern("*.example.org")],
  reads: [{ kind: pattern("batch"), cache: "metadata" }],
  writes: [
    {
      kind: Pod,
      verbs: ["apply", "delete", "evict"],
      subresources: ["binding", "resize", "ephemeralcontainers"],
    },
    { kind: CertificateSigningRequest, subresources: ["approval"] },
  ],
  questions: { tokens: ["robot"], accessReviews: true, podLogs: true },
  specialVerbs: [
    { verb: "bind", resource: "clusterroles", names: ["view"] },
    { verb: "escalate", resource: "roles" },
    { verb: "approve", resource: "signers", names: ["example.com/probe"] },
  ],
};

const addedControllers: Controller[] = [
  controller(pattern("*.example.net"), {
    cache: "metadata",
    reconcile: ({ apiVersion, kind, metadata }, snapshot) =>
      snapshot.log.info("matched", apiVersion, kind, metadata.name),
  }),
  singleton({
    owns: [ConfigMap],
    reconcile: (_, plan) =>
      plan.child({
        ...configMap(),
        metadata: { namespace: "default", name: "alone" },
      }),
  }),
];

export default plugin({
  config,
  crds: ({ group, webhooks }) => [
    { text: crd, group },
    ...(webhooks ? [gaugeCrd] : []),
  ],
  endpoints: ["api"],
  metrics: ({ capabilities }) => (capabilities ? metrics : []),
  controllers: ({ group, capabilities }) => [
    probes(group, capabilities ? additions : {}),
    controller(kind("v1", "ServiceAccount"), {
      labels: { matchLabels: { app: "web" } },
      annotations: [
        "example.com/watch",
        { matchLabels: { "example.com/mode": "on" } },
      ],
      fields: { "metadata.namespace": "default" },
      projection: [],
      reconcile: announce("reconcile"),
      tombstone: announce("tombstone"),
    }),
    ...(capabilities ? addedControllers : []),
  ],
  admission: ({ webhooks }) => (webhooks ? admission : []),
  conversions: ({ webhooks }) => (webhooks ? conversions : []),
});
