// Keeps one Deployment in step with each AppService.

import { controller, type Handler, Permanent, plugin } from "@tholepin/sdk";
import { Deployment } from "@tholepin/sdk/k8s";
import * as v from "valibot";

import crd from "../crd.yaml";
import { AppService } from "./kinds/app-service.js";

const Config = v.strictObject({
  group: v.optional(v.string()),
  namePrefix: v.optional(v.string(), ""),
});
type Config = v.InferOutput<typeof Config>;

const reconcile: Handler<AppService, Config> = (app, snapshot, plan) => {
  const { deploymentName, replicas, image = "nginx" } = app.spec ?? {};
  if (!deploymentName) {
    throw new Permanent("spec.deploymentName is empty", {
      reason: "InvalidSpec",
    });
  }
  const name = snapshot.config.namePrefix + deploymentName;
  // A name can be too long for a label; a uid never is.
  const labels = { "examples.tholepin.dev/app-service": app.metadata.uid };
  const wanted = Deployment.of({
    metadata: { name, labels },
    spec: {
      replicas,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: { containers: [{ name: "app", image }] },
      },
    },
  });
  plan.child(wanted);
  plan.prune(Deployment);

  const current = snapshot.child(Deployment, name);
  const { availableReplicas = 0, observedGeneration = 0 } =
    current?.status ?? {};
  const desired = replicas ?? current?.spec?.replicas ?? 1;
  const observed = observedGeneration >= (current?.metadata.generation ?? 1);
  const ready =
    observed && availableReplicas >= desired && !snapshot.outdated(wanted);
  plan.status({ availableReplicas });
  plan.condition("Ready", ready, {
    reason: ready ? "Available" : "Progressing",
    message: `${availableReplicas} of ${desired} replicas are available`,
  });
};

const read = [
  "spec.replicas",
  "status.availableReplicas",
  "status.observedGeneration",
];

export default plugin({
  config: Config,
  crds: ({ group }) => [{ text: crd, group }],
  controllers: ({ group }) => [
    controller(AppService.inGroup(group), {
      projection: ["spec"],
      owns: [{ kind: Deployment, projection: read }],
      failureCondition: "Ready",
      reconcile,
    }),
  ],
});
