import assert from "node:assert/strict";
import { test } from "node:test";

import { Deployment } from "@tholepin/sdk/k8s";
import { manifest, reconcile } from "@tholepin/sdk/testing";

import plugin from "./index.js";
import { AppService } from "./kinds/app-service.js";

const object = AppService.of({
  metadata: { name: "shop" },
  spec: { deploymentName: "web", replicas: 2 },
});

test("it is ready once its Deployment has enough replicas", async () => {
  const first = await reconcile(plugin, { object });
  const status = { observedGeneration: 1, availableReplicas: 2 };
  const children = first.plan
    .children(Deployment)
    .map((deployment) => ({ ...deployment, status }));

  const second = await reconcile(plugin, { object, children });

  assert.equal(first.plan.conditions.Ready?.status, "False");
  assert.equal(second.plan.conditions.Ready?.status, "True");
  assert.deepEqual(second.plan.all("status"), [{ availableReplicas: 2 }]);
});

test("the config's prefix goes before the Deployment's name", async () => {
  const { plan } = await reconcile(plugin, {
    object,
    config: { namePrefix: "a-" },
  });

  assert.equal(plan.children(Deployment)[0]?.metadata?.name, "a-web");
});

test("a misspelt config field refuses the load", () => {
  assert.throws(() => manifest(plugin, { prefix: "a-" }), /config\.prefix/);
});
