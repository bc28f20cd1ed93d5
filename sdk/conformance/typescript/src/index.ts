// The plugin that ../../README.md defines.

import {
  controller,
  type Handler,
  kind,
  type KubernetesObject,
  Permanent,
  plugin,
} from "@tholepin/sdk";
import {
  ConfigMap,
  Deployment,
  Namespace,
  Pod,
  Secret,
  Service,
} from "@tholepin/sdk/k8s";

import crd from "../crd.yaml";
import { engineScenarios } from "./engine.js";
import { Probe } from "./kinds/probe.js";
import { type Config, scenarios, Widget } from "./scenarios.js";

function config(given: unknown): Config {
  const { group, greeting = "hello" } = given as Partial<Config>;
  if (greeting === "") throw new Permanent("greeting is empty");
  return { group, greeting };
}

function announce<T extends KubernetesObject>(handler: string): Handler<T> {
  return (object, snapshot) =>
    snapshot.log.info(handler, snapshot.state, object.metadata.name);
}

const reconcile: Handler<Probe, Config> = (probe, snapshot, plan) => {
  const name = probe.spec.scenario;
  const scenario = scenarios[name] ?? engineScenarios[name];
  if (!scenario) throw new Permanent(`there is no scenario ${name}`);
  return scenario(probe, snapshot, plan);
};

export default plugin({
  config,
  crds: ({ group }) => [{ text: crd, group }],
  endpoints: ["api"],
  controllers: ({ group }) => [
    controller(Probe.inGroup(group), {
      triggers: ["generation", "labels", "annotations"],
      owns: [ConfigMap, Pod],
      reads: [
        { kind: Service, selector: "app=web" },
        { kind: Namespace, cache: "metadata" },
        { kind: Secret, cache: "none" },
        { kind: Widget, optional: true },
      ],
      writes: [
        {
          kind: Deployment,
          verbs: ["apply", "patch", "delete"],
          subresources: ["status", "scale"],
        },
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
    }),
    controller(kind("v1", "ServiceAccount"), {
      labels: { matchLabels: { app: "web" } },
      annotations: "example.com/watch",
      fields: { "metadata.namespace": "default" },
      reconcile: announce("reconcile"),
      tombstone: announce("tombstone"),
    }),
  ],
});
