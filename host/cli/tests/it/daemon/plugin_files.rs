//! What an operator writes beside a module.

use std::collections::BTreeSet;

use crate::harness::*;

fn running(host: &Host) -> BTreeSet<String> {
    let lines = host.logged(json!({"message": "plugin running"}));
    lines.iter().map(|line| line["plugin"].as_str().unwrap().to_owned()).collect()
}

/// A Plugin file as a person types it. Its plugin gives each Thing a ConfigMap of the plugin's name.
fn typed(name: &str) -> String {
    format!(
        "\
# Owned by the platform team
apiVersion: tholepin.dev/v1alpha1
kind: Plugin
metadata:
  name: {name}
spec:
  module:
    file: script.wasm   # shared
  limits: {{memory: 64Mi, timeout: 30s}}
  config:
    script:
      - child:
          apiVersion: v1
          kind: ConfigMap
          metadata: {{name: &name {name}}}
          data: {{from: *name, city: Zürich}}
"
    )
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let world = World::new();
    let mut host = world.host();
    let utf16 =
        format!("\u{feff}{}", typed("utf16")).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let as_json = serde_saphyr::from_str::<Value>(&typed("json")).unwrap().to_string();
    host.plugins.put("script.wasm", Module::script().bytes());
    host.plugins.put("bom.yaml", format!("\u{feff}{}", typed("bom")));
    host.plugins.put("crlf.yaml", typed("crlf").replace('\n', "\r\n"));
    host.plugins.put("json.json", as_json);
    host.plugins.put("several.yaml", format!("---\n{}---\n{}---\n", typed("first"), typed("second")));
    host.plugins.put("utf16.yaml", utf16);
    host.plugins.put("yml.yml", typed("yml"));
    host.start();

    world.create(&thing("a", json!({})));

    // The module is named by a file, so it does not also run bare.
    let names = ["bom", "crlf", "first", "json", "second", "utf16", "yml"];
    eventually_eq(|| world.names(CONFIG_MAP), names);
    assert_eq!(running(&host), names.map(String::from).into());
    for name in names {
        assert_eq!(world.field(CONFIG_MAP, name, "/data"), json!({"from": name, "city": "Zürich"}));
    }
}

#[test]
fn editor_leftovers_and_other_files_are_skipped() {
    let world = World::new();
    let mut host = world.host();
    host.add("mirror", &Module::script(), mirror(""));
    for name in [
        ".mirror.yaml.swp",
        "mirror.yaml~",
        "#mirror.yaml#",
        ".#mirror.yaml",
        "._mirror.wasm",
        "mirror.yaml.bak",
        "README.md",
    ] {
        host.plugins.put(name, "rubbish: [");
    }

    host.start();

    assert_eq!(running(&host), ["mirror".to_owned()].into());
}

#[test]
fn file_beside_a_module_of_its_name_need_not_name_it() {
    let world = World::new();
    let mut host = world.host();
    host.plugins.put("mirror.wasm", Module::script().bytes());
    host.plugins.put("mirror.yaml", plugin_file("mirror", mirror("configured")));
    host.start();

    world.create(&thing("a", json!({})));

    world.wait_for_field(CONFIG_MAP, "a", "/data/tag", "configured");
}

#[test]
fn namespaces_confine_a_plugin_and_can_be_widened() {
    let world = World::new();
    let other = world.another_namespace("other");
    let mut host = world.host().flag("--namespace", other.namespace());
    let mut spec = mirror("");
    spec["namespaces"] = json!([other.namespace()]);
    host.add("mirror", &Module::script(), spec);
    host.start();

    world.create(&thing("a", json!({})));
    other.create(&thing("a", json!({})));
    other.wait_for(CONFIG_MAP, "a");
    host.settle();
    assert!(world.audit().requests().iter().all(|request| request.namespace != world.namespace()));

    host.add("mirror", &Module::script(), mirror(""));
    world.wait_for(CONFIG_MAP, "a");
}

#[test]
fn misspelt_field_refuses_the_load_and_never_runs_the_module_bare() {
    let world = World::new();
    let mut host = world.host();
    host.plugins.put("script.wasm", Module::script().bytes());
    host.plugins.put("typo.yaml", typed("typo").replace("limits:", "limts:"));

    host.spawn();
    host.wait_until_ready();

    let error = host.wait_for_log(json!({"message": "plugin not loaded"}))["error"].to_string();
    for part in ["typo.yaml", "9", "limts", "limits"] {
        assert!(error.contains(part), "no {part} in {error}");
    }
    assert_eq!(running(&host), BTreeSet::new());
}

#[test]
fn second_file_with_the_same_plugin_name_is_refused_and_the_first_keeps_running() {
    let world = World::new();
    let host = world.run("mirror", &Module::script(), mirror("first"));
    let mut rival = mirror("second");
    rival["module"] = json!({"file": Folder::file_of(&Module::script())});

    let refusal = host.causing(json!({"message": "plugin not loaded"}), || {
        host.plugins.put("copy.yaml", plugin_file("mirror", rival));
    });

    let error = refusal["error"].as_str().unwrap();
    assert!(error.contains("copy.yaml") && error.contains("mirror.yaml"), "{error}");
    world.create(&thing("a", json!({})));
    assert_eq!(world.wait_for(CONFIG_MAP, "a")["data"]["tag"], "first");
}
