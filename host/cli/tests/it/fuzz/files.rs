//! What comes from the disk.

use std::sync::{Arc, LazyLock};

use tholepin_model::crd::CrdText;
use tholepin_model::document;
use tholepin_model::spec::Plugin;
use tholepin_model::yaml;
use tholepin_runtime::recorder::format::Recording;
use tholepin_sandbox::{Module, Sandbox, Settings};
use tholepin_tools::cases::{Runner, Verdict, with_expectations};
use tholepin_tools::replay::{self, to_case};
use tokio::runtime::Runtime;

use super::samples;
use crate::compatibility::frozen::FIRST;
use crate::harness::{Value, json};

const TYPED: &str = "\
# A comment.
name: 'é'   # another
base: &base {a: 1, b: [x, \"y\"]}
more:
  <<: *base
  text: |
    two
    lines
expect:
  actions:
    # first
    - child:
        object: {kind: Pod}
    - status:
        ready: 1
    - release
---
{\"expect\": {\"log\": []}}
";

targets! {
    encodings: 2000, encoded();
    yaml_round_trip: 500, samples([TYPED]);
    rewrite: 300, samples([TYPED]);
    plugin_file: 300, with_json(FIRST.read("app-service.yaml"));
    definition: 200, with_json(include_bytes!("../../../../../plugins/app-service/crd.yaml").into());
    case: 100, with_json(FIRST.read("case.yaml"));
    recording: 100, vec![FIRST.read("recording.json")];
    module: 500, modules();
}

/// A YAML file, and its first document as JSON, whose values can then be changed too.
fn with_json(file: Vec<u8>) -> Vec<Vec<u8>> {
    vec![document::from_yaml::<Value>(&file).unwrap()[0].to_string().into_bytes(), file]
}

fn encoded() -> Vec<Vec<u8>> {
    let text = "\u{feff}a: é😀\r\nb: 1\r\n";
    let utf16 = |unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
    vec![text.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
}

fn encodings(input: &[u8]) -> bool {
    let Ok(text) = document::decode(input) else { return false };
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(
        (document::decode(&utf16), document::decode(windows.as_bytes())),
        (Ok(text.clone()), Ok(text))
    );
    true
}

fn yaml_round_trip(input: &[u8]) -> bool {
    let read = document::from_yaml::<Value>(input).inspect_err(|error| assert!(!error.0.contains('\n')));
    for value in read.iter().flatten() {
        let value = json!({"expect": value});
        let text = yaml::document(&value);
        match document::from_yaml::<Value>(text.as_bytes()) {
            Err(error) if error.0.contains("nested deeper") => {}
            again => assert_eq!(again, Ok(vec![value]), "{text}"),
        }
    }
    read.is_ok()
}

fn rewrite(input: &[u8]) -> bool {
    let expect =
        json!({"actions": [{"child": {"object": {"kind": "Job"}}}, {"status": {"ready": 2, "new": [1]}}]});
    let Ok(rewritten) = with_expectations(input, &[Some(expect.clone()), Some(expect.clone())]) else {
        return false;
    };
    let mut cases: Vec<Value> = document::from_yaml(input).unwrap();
    cases.iter_mut().take(2).filter(|case| case.is_object()).for_each(|case| case["expect"] = expect.clone());
    assert_eq!(document::from_yaml(&rewritten), Ok(cases));
    true
}

fn plugin_file(input: &[u8]) -> bool {
    let Ok(plugins) = Plugin::parse_file(input, "a") else { return false };
    // The state folder keeps a spec as JSON.
    plugins
        .into_iter()
        .for_each(|plugin| assert_eq!(document::from_json(&json!(plugin.spec).to_string()), Ok(plugin.spec)));
    true
}

fn definition(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input).into_owned();
    let _ =
        tholepin_model::crd::documents(input).map(|objects| tholepin_tools::crd::among(objects, None, None));
    let read =
        |group: Option<&str>| CrdText { text: text.clone(), group: group.map(Into::into) }.definitions();
    [read(None), read(Some("a.k8s.io"))].iter().flatten().flatten().flat_map(|crd| crd.resources()).count()
        > 0
}

static LOADED: LazyLock<(Runtime, Sandbox, Arc<Module>)> = LazyLock::new(|| {
    let compiler = vec![env!("CARGO_BIN_EXE_tholepin").into(), "compile".into()];
    let settings =
        Settings { cache_dir: tholepin_runtime::files::user_cache(), compiler, total_memory: None };
    let (runtime, sandbox) = (Runtime::new().unwrap(), Sandbox::new(settings).unwrap());
    let module = runtime.block_on(sandbox.load(FIRST.read("app-service.wasm").into())).unwrap();
    (runtime, sandbox, module)
});

fn on_disk(input: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    file
}

fn case(input: &[u8]) -> bool {
    let (runtime, sandbox, module) = &*LOADED;
    let (sandbox, module, file) = (sandbox.clone(), module.clone(), on_disk(input));
    let runner = Runner {
        checks_schemas: true,
        sandbox,
        module,
        filter: String::new(),
        update: true,
        converger: None,
    };
    let findings = runtime.block_on(runner.run_file(file.path()));
    findings.iter().for_each(|finding| drop(finding.show(file.path(), false)));
    findings.iter().all(|finding| !matches!(finding.verdict, Verdict::Broken(_)))
}

fn recording(input: &[u8]) -> bool {
    let (runtime, sandbox, module) = &*LOADED;
    let Ok(recording) = Recording::open(on_disk(input).path()) else { return false };
    let replayed = runtime.block_on(replay::replay(sandbox, module.clone(), &recording));
    replayed.and_then(|replayed| to_case::case(&recording, &replayed.config)).is_ok()
}

fn modules() -> Vec<Vec<u8>> {
    let core = wat::parse_str(crate::sandbox::text("", "")).unwrap();
    vec![tholepin_sandbox::component(&core).unwrap().into_owned(), core]
}

fn module(input: &[u8]) -> bool {
    tholepin_sandbox::component(input).inspect_err(|error| assert!(!error.contains('\n'))).is_ok()
}
