// `import crd from "../crd.yaml"` gives the file's text: in `tholepin build`, and in Node with
// `--import @tholepin/sdk/register`.

declare module "*.yaml" {
  const text: string;
  export default text;
}

declare module "*.yml" {
  const text: string;
  export default text;
}
