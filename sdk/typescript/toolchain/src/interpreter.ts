// The script of an engine that is built without a plugin. Each call runs the source that is attached
// to the module. `tholepin dev` uses this, so that an edit needs no build.

import { fileURLToPath } from "node:url";

import * as esbuild from "esbuild";

import { BUNDLE_FILE } from "./locate.js";

const HOST_MODULES = ["environment", "reconciling"].map(
  (name) => `tholepin:controller/${name}@1.1.0`,
);

/** Gives a bundle the host's modules from the interpreter, since evaluated code cannot import. */
export const hostModules: esbuild.Plugin = {
  name: "host modules",
  setup(build) {
    build.onResolve({ filter: /^tholepin:/ }, ({ path }) => ({
      path,
      namespace: "host",
    }));
    build.onLoad({ filter: /./, namespace: "host" }, ({ path }) => ({
      contents: `module.exports = tholepinHost[${JSON.stringify(path)}];`,
    }));
  },
};

export async function interpreterScript(): Promise<string> {
  const locate = fileURLToPath(new URL("locate.js", import.meta.url));
  const contents = `
    ${HOST_MODULES.map((name, index) => `import * as host${index} from "${name}";`).join("\n")}
    import { read } from "tholepin:controller/source@1.1.0";
    import { locate } from ${JSON.stringify(locate)};
    const host = { ${HOST_MODULES.map((name, index) => `"${name}": host${index}`).join(", ")} };

    async function withGuest(call, fail) {
      const { code, positions } = JSON.parse(read());
      let guest;
      try {
        // The bundle starts on the first line, so that its lines keep their numbers.
        const wrapped = '(async (tholepinHost, tholepinServe) => { "use strict";' + code + "\\n})\\n//# sourceURL=${BUNDLE_FILE}";
        await (0, eval)(wrapped)(host, (served) => { guest = served; });
      } catch (error) {
        return fail(String(error) + locate(error?.stack ?? "", positions));
      }
      return call(guest);
    }

    export const describe = (config) => withGuest((guest) => guest.describe(config), (val) => ({ tag: "err", val }));
    export const reconcile = (snapshot) => withGuest((guest) => guest.reconcile(snapshot), host0.crash);
    export const admission = { admit: (...all) => withGuest((guest) => guest.admission.admit(...all), host0.crash) };
    export const conversion = { convert: (...all) => withGuest((guest) => guest.conversion.convert(...all), host0.crash) };`;
  const { outputFiles } = await esbuild.build({
    stdin: { contents, resolveDir: "/" },
    write: false,
    bundle: true,
    minifyWhitespace: true,
    format: "esm",
    external: ["tholepin:*"],
  });
  return outputFiles[0]?.text ?? "";
}
