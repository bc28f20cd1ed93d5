//! Each kind of file that people type, past its limits and with a slip in it.

use std::fs;

use super::*;

const CRD_TEXT: &str = include_str!("../../../../../plugins/app-service/crd.yaml");

/// What the command that reads this kind of file makes of `content`.
fn read_as(kind: &str, content: impl AsRef<[u8]>) -> (i32, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    read_file_as(kind, file.path().to_str().unwrap())
}

fn read_file_as(kind: &str, file: &str) -> (i32, String) {
    let module = Module::path_of("script");
    let module = module.to_str().unwrap();
    match kind {
        "case" => capped(&["test", file, "--module", module]),
        "plugin" => capped(&["inspect", module, "--config", file]),
        "crd" => capped(&["codegen", file, "--lang", "go", "--output", "-"]),
        "recording" => capped(&["replay", file]),
        _ => capped(&["status", "--kubeconfig", file]),
    }
}

#[test]
fn misspelt_field_gets_its_line_and_the_right_name_in_each_kind_of_file() {
    let head = |kind: &str| format!("apiVersion: tholepin.dev/v1alpha1\nkind: {kind}\n");
    let slipped_crd = CRD_TEXT.replace("minimum", "minimun");
    let line_in_crd = slipped_crd.lines().position(|line| line.contains("minimun")).unwrap() + 1;
    let in_crd = format!("line {line_in_crd}: unknown field `minimun`: did you mean `minimum`?");
    let bringing = json!({"manifest": {"crds": [{"text": slipped_crd}], "controllers": [{"for": POD}]}});
    for (kind, text, message) in [
        (
            "plugin",
            head("Plugin") + "spec:\n  rollout:\n    maxDelete: 1\n",
            "line 5: unknown field `maxDelete`: did you mean `maxDeletes`?",
        ),
        (
            "case",
            head("TestCase") + "expect:\n  failure:\n    resaon: A\n",
            "line 5: unknown field `resaon`: did you mean `reason`?",
        ),
        (
            "kubeconfig",
            "users:\n- name: me\n  user:\n    tokne: a\n".into(),
            "line 4: unknown field `tokne`: did you mean `token`?",
        ),
        ("crd", slipped_crd.clone(), &in_crd),
        ("plugin", bringing.to_string(), &in_crd),
    ] {
        assert_refused(read_as(kind, text), message);
    }
}

#[test]
fn definition_reads_the_same_however_it_was_saved() {
    let clean = read_as("crd", CRD_TEXT);
    assert!(clean.0 == 0 && clean.1.contains("DeploymentName"), "{}", clean.1);
    let windows = format!("\u{feff}# saved by PowerShell\n---\n{CRD_TEXT}").replace('\n', "\r\n");
    let value: Value = serde_saphyr::from_str(CRD_TEXT).unwrap();
    let anchored =
        CRD_TEXT.replacen("{type: string}", "&text {type: string}", 1).replace(": {type: string}", ": *text");
    for saved in [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
        anchored.into_bytes(),
        format!("kind: Namespace\n---\n{CRD_TEXT}---\n").into_bytes(),
        json!({"kind": "List", "items": [value]}).to_string().into_bytes(),
    ] {
        assert_eq!(read_as("crd", saved), clean);
    }
}

#[test]
fn file_that_is_too_large_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(64 << 30).unwrap();
    for (kind, limit) in
        [("case", "16"), ("plugin", "16"), ("crd", "16"), ("kubeconfig", "16"), ("recording", "1Gi")]
    {
        assert_refused(
            read_file_as(kind, file.path().to_str().unwrap()),
            &format!("larger than the limit of {limit}"),
        );
    }
}

#[test]
fn alias_bomb_and_deep_nesting_are_refused_in_each_kind_of_file() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
    let laughs = format!("a0: &a0 [x]\n{}", (1..30).map(level).collect::<String>());
    let long_laughs = format!("a: &a {}\nb: [{}]\n", "x".repeat(200_000), "*a,".repeat(20_000));
    let indented: String = (0..200).map(|depth| format!("{:depth$}a:\n", "")).collect();
    for kind in ["case", "plugin", "crd", "kubeconfig"] {
        for (text, words) in [
            (&laughs, "aliases stand for more than the limit of 250000 values"),
            (&long_laughs, "aliases stand for more than the limit of 64 MiB"),
            (&format!("a: {}", "[".repeat(1_000_000)), "nested deeper than the limit of 64 levels"),
            (&indented, "nested deeper than the limit of 64 levels"),
        ] {
            assert_refused(read_as(kind, text), words);
        }
    }
}

#[test]
#[ignore = "long"]
fn file_with_too_many_values_is_refused() {
    assert_refused(read_as("crd", "- 1\n".repeat(1_000_000)), "limit of 1000000 values");
}
