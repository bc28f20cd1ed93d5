// `node --import @tholepin/sdk/register` lets native tests import YAML as text, as the build does.

import { readFile } from "node:fs/promises";
import { type LoadHook, register } from "node:module";

export const load: LoadHook = async (url, context, next) => {
  const file = new URL(url);
  if (file.protocol !== "file:" || !/\.ya?ml$/.test(file.pathname))
    return next(url, context);
  const text = new TextDecoder().decode(await readFile(file));
  return {
    format: "module",
    source: `export default ${JSON.stringify(text)};`,
    shortCircuit: true,
  };
};

// Node loads this file a second time, on the thread that runs hooks.
if (!import.meta.url.endsWith("?hooks")) register(`${import.meta.url}?hooks`);
