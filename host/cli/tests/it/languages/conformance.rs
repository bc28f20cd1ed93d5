//! The four SDKs against one suite, which `sdk/conformance/README.md` defines.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::authoring::documents;
use crate::harness::*;

const LANGUAGES: [&str; 4] = ["rust", "python", "typescript", "go"];

fn suite() -> PathBuf {
    repository().join("sdk/conformance")
}

/// Runs `tholepin` with a module as its last argument, and gives its standard output.
#[track_caller]
fn run(arguments: &[&str], dir: &Path, module: &str) -> String {
    let module = Module::path_of(module);
    let output = tholepin().current_dir(dir).args(arguments).arg(module).output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "tholepin {arguments:?} printed:\n{stdout}{stderr}");
    stdout.into_owned()
}

/// What a module gives for these scenarios and seeds, where no one expectation can be checked in.
fn outcomes<const N: usize>(module: &str, calls: [(&str, &str); N]) -> [Value; N] {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("calls.yaml");
    let case = |(scenario, seed): (&str, &str)| {
        format!(
            "apiVersion: tholepin.dev/v1alpha1\nkind: TestCase\nname: {scenario} {seed}\nseed: {seed}\n\
             object: {{apiVersion: conformance.tholepin.dev/v1, kind: Probe, metadata: {{name: p}}, \
             spec: {{scenario: {scenario}}}}}\n"
        )
    };
    fs::write(&file, calls.map(case).join("---\n")).unwrap();
    run(&["test", "calls.yaml", "--update", "--module"], folder.path(), module);
    let cases = documents(&fs::read_to_string(file).unwrap());
    std::array::from_fn(|index| cases[index]["expect"].clone())
}

/// `source` is the ending of the language's files.
fn conforms(language: &str, source: &str) {
    let module = format!("conformance-{language}");
    run(&["test", "--module"], &suite(), &module);

    let [first, second, crash] = outcomes(&module, [("random", "one"), ("random", "two"), ("crash", "one")]);
    for field in ["bytes", "own"] {
        let [first, second] = [&first, &second].map(|call| &call["actions"][0]["status"][field]);
        assert!(first.is_string() && first != second, "{field} was {first}, then {second}");
    }
    assert_names_the_line(crash["failure"]["message"].as_str().unwrap(), language, source);
}

#[track_caller]
fn assert_names_the_line(message: &str, language: &str, source: &str) {
    let dir = suite().join(language);
    let files = tholepin_devkit::tree::files(&dir).unwrap();
    let mut places = Vec::new();
    for file in files.iter().filter(|file| file.extension().is_some_and(|ending| ending == source)) {
        let (name, text) = (file.file_name().unwrap().display(), fs::read_to_string(dir.join(file)).unwrap());
        for (number, _) in (1..).zip(text.lines()).filter(|(_, line)| line.contains("\"boom\"")) {
            places.extend([format!("{name}:{number}"), format!("{name}\", line {number}")]);
        }
    }
    assert!(places.iter().any(|place| message.contains(place)), "none of {places:?} is in: {message}");
}

#[test]
fn rust_conforms() {
    conforms("rust", "rs");
}

#[test]
fn python_conforms() {
    conforms("python", "py");
}

#[test]
fn typescript_conforms() {
    conforms("typescript", "ts");
}

#[test]
fn go_conforms() {
    conforms("go", "go");
}

#[test]
fn every_language_declares_the_same_manifest() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("config.yaml"), "webhooks: true").unwrap();
    let [rust, others @ ..] = LANGUAGES.map(|language| {
        let arguments = ["inspect", "-o", "json", "--config", "config.yaml"];
        let printed = run(&arguments, folder.path(), &format!("conformance-{language}"));
        let mut manifest = serde_json::from_str::<Value>(&printed).unwrap()["manifest"].take();
        for crd in manifest["crds"].as_array_mut().unwrap() {
            crd["text"] = documents(crd["text"].as_str().unwrap()).into();
        }
        (language, manifest)
    });

    for (language, manifest) in others {
        assert_eq!(manifest, rust.1, "{language}");
    }
}

#[test]
fn app_service_passes_its_cases_in_rust_and_go() {
    assert_twins_pass(["app-service", "app-service-go"]);
}

#[test]
#[ignore = "long"]
fn app_service_passes_its_cases_in_python_and_typescript() {
    assert_twins_pass(["app-service-python", "app-service-typescript"]);
}

fn assert_twins_pass(twins: [&str; 2]) {
    for twin in twins {
        run(&["test", "--module"], &repository().join("plugins/app-service"), twin);
    }
}

/// Such as `snapshot.last-failure`, for each function that a plugin can call, and each of its webhooks.
fn methods_of_the_contract() -> BTreeSet<String> {
    let wit = fs::read_to_string(repository().join("wit/controller.wit")).unwrap();
    let (mut owner, mut methods) = ("", BTreeSet::new());
    for line in wit.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["interface" | "resource", name, "{"] => owner = name,
            [name, signature, ..] if signature.starts_with("func(") => {
                methods.insert(format!("{owner}.{}", name.trim_matches(['%', ':'])));
            }
            _ => {}
        }
    }
    // The four SDKs do not offer direct mode, and a case cannot run it. The area `direct` tests these.
    methods.retain(|method| !method.starts_with("direct.") && !method.starts_with("routing."));
    methods
}

#[test]
fn every_method_of_the_contract_has_a_case() {
    let mut covered = BTreeSet::new();
    for file in fs::read_dir(suite().join("cases")).unwrap() {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        // A plan shows its actions, and a case shows its webhook. What a case reads, it has to say.
        let claimed = text.lines().filter_map(|line| line.strip_prefix("# covers:"));
        let is_shown =
            |method: &str| ["plan.", "admission.", "conversion."].iter().any(|it| method.starts_with(it));
        let reads = claimed.flat_map(str::split_whitespace).filter(|method| !is_shown(method));
        covered.extend(reads.map(str::to_owned));
        for case in documents(&text) {
            for (field, export) in [("admission", "admission.admit"), ("converted", "conversion.convert")] {
                covered.extend(case["expect"][field].is_object().then(|| export.to_owned()));
            }
            for action in case["expect"]["actions"].as_array().into_iter().flatten() {
                let name = action.as_str().or_else(|| Some(action.as_object()?.keys().next()?)).unwrap();
                let words = name.chars().flat_map(|c| c.is_uppercase().then_some('-').into_iter().chain([c]));
                covered.insert(format!("plan.{}", words.collect::<String>().to_lowercase()));
            }
        }
    }

    assert_eq!(covered, methods_of_the_contract());
}
