// Scenarios about the JavaScript engine, which the other SDKs do not have. ../cases holds theirs.

import type { Handler } from "@tholepin/sdk";
import { nanoid } from "nanoid";

import type { Probe } from "./kinds/probe.js";

// Top-level code runs before the engine is frozen. Its use of these must not fix them for the calls.
const atBuild = { random: Math.random(), time: Date.now() };

export const engineScenarios: Record<string, Handler<Probe>> = {
  entropy(_probe, _snapshot, plan) {
    plan.status({
      atBuild,
      math: Math.random(),
      uuid: crypto.randomUUID(),
      nanoid: nanoid(),
    });
  },

  async awaits(_probe, _snapshot, plan) {
    const date = await Promise.resolve(new Date());
    console.log("at", date, { large: 2n ** 53n + 1n });
    plan.status({ date });
  },

  async rejects() {
    await Promise.resolve();
    JSON.parse("{");
  },

  async waits() {
    await new Promise((resolve) => setTimeout(resolve, 1));
  },

  async browses() {
    await fetch("/items");
  },

  buffer(_probe, _snapshot, plan) {
    plan.status({ text: Buffer.from("a").toString("base64") });
  },

  nan(_probe, _snapshot, plan) {
    plan.status({ replicas: Number("many") });
  },

  recurses() {
    const deeper = (depth: number): number => deeper(depth + 1) + 1;
    deeper(0);
  },
};
