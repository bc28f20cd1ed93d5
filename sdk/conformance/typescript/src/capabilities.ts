// The scenarios that need `capabilities` in the config.

import {
  counter,
  gauge,
  type Handler,
  histogram,
  kind,
  pattern,
} from "@tholepin/sdk";
import { CertificateSigningRequest, Pod } from "@tholepin/sdk/k8s";

import type { Probe } from "./kinds/probe.js";
import { ABSENT, configMap } from "./scenarios.js";

const runs = counter("probe_runs_total", { help: "Runs.", labels: ["result"] });
const size = gauge("probe_size", { help: "Size." });
const seconds = histogram("probe_seconds", {
  help: "Time.",
  buckets: [0.5, 5],
});

export const metrics = [runs, size, seconds];

export const capabilityScenarios: Record<string, Handler<Probe>> = {
  patterns(_, snapshot, plan) {
    const any = pattern("*");
    const Gadget = kind("a.example.org/v1", "Gadget");
    const Job = kind("batch/v1", "Job");
    plan.child(Gadget.of({ metadata: { name: "a" } }), { onError: "continue" });
    plan.create(configMap(), { onError: "continue" });
    plan.prune(any);
    plan.status({
      children: snapshot
        .children(any)
        .map(({ kind, metadata }) => `${kind}/${metadata.name}`),
      job: snapshot.get(Job, "j")?.metadata.labels?.team ?? ABSENT,
      jobs: snapshot.list(Job).map(({ metadata }) => metadata.name),
    });
  },

  failed(_, { failedWrites }, plan) {
    plan.status({
      failed: failedWrites.map((write) =>
        [
          write.action,
          write.apiVersion,
          write.kind,
          write.namespace ?? "",
          write.name,
          write.reason,
          write.code ?? 0,
          write.message,
        ].join("/"),
      ),
    });
  },

  evict(_, snapshot, plan) {
    snapshot.get(Pod, "b");
    plan.evict(Pod.ref("a"));
    plan.evict(Pod.ref("b"), {
      gracePeriodSeconds: 30,
      ifUnchanged: true,
      onError: "continue",
    });
    plan.delete(Pod.ref("c"), { gracePeriodSeconds: 0 });
  },

  subresources(_probe, _snapshot, plan) {
    const containers = [{ name: "app", resources: { requests: { cpu: "2" } } }];
    const ephemeralContainers = [{ name: "debug", image: "shell" }];
    const conditions = [{ type: "Approved", status: "True" }];
    plan.apply(
      Pod.partial({ metadata: { name: "a" }, spec: { nodeName: "n1" } }),
      { subresource: "binding" },
    );
    plan.apply(Pod.partial({ metadata: { name: "b" }, spec: { containers } }), {
      subresource: "resize",
    });
    plan.apply(
      Pod.partial({ metadata: { name: "c" }, spec: { ephemeralContainers } }),
      { subresource: "ephemeralcontainers" },
    );
    plan.apply(
      CertificateSigningRequest.partial({
        metadata: { name: "d" },
        status: { conditions },
      }),
      { subresource: "approval" },
    );
  },

  metrics(_probe, _snapshot, plan) {
    plan.count(runs, 1, { result: "ok" });
    plan.count(runs, 2.5, { result: "odd" });
    plan.setGauge(size, 7);
    plan.observe(seconds, 0.25);
  },

  questions(_, snapshot, plan) {
    const token = snapshot.token("robot", {
      audiences: ["vault"],
      expirationSeconds: 600,
    });
    const other = snapshot.token("robot", { namespace: "other" });
    const { allowed, reason } = snapshot.reviewAccess({
      user: "jo",
      groups: ["dev"],
      resourceAttributes: {
        verb: "get",
        resource: "pods",
        namespace: "default",
      },
    });
    const log = snapshot.podLog("web", {
      container: "app",
      tailLines: 5,
      previous: true,
    });
    plan.status({
      token: token?.token ?? ABSENT,
      expires: token
        ? Math.floor(Date.parse(token.expirationTimestamp) / 1000)
        : ABSENT,
      other: other?.token ?? ABSENT,
      allowed,
      reason,
      log: log ?? ABSENT,
      noLog: snapshot.podLog("gone") ?? ABSENT,
    });
  },

  address(_, snapshot, plan) {
    const reply = snapshot.fetch(
      "api",
      new URL("https://a.example.com/hook?x=1"),
    );
    plan.status({ status: reply.status, body: reply.text() });
  },
};
