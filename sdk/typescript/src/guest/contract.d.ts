// The modules that the engine makes from wit/controller.wit.

declare module "tholepin:controller/environment@1.1.0" {
  type Environment = import("../host.js").HostEnvironment;
  export const log: Environment["log"];
  export const now: Environment["now"];
  export const random: Environment["random"];
  export function crash(message: string): never;
}

declare module "tholepin:controller/reconciling@1.1.0" {
  export const Plan: new () => import("../host.js").HostPlan;
  export const Failure: new (message: string, options: string) => object;
}
