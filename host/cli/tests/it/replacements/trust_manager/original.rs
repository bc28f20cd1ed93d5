//! The plugin beside the real trust-manager, on the original's CRD.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use tholepin_devkit::control_plane::User;
use tholepin_devkit::originals::{self, Original, Running};

use super::bundles::*;
use super::edits::{BUNDLES, Edits, TRUST};
use super::keystores::{self, PASSWORDS};
use crate::harness::*;

const ORIGINAL: &str = "original";
const STEPS: usize = 100;
const VERDICTS: usize = 300;

fn cluster() -> World {
    let world = World::private();
    originals::apply_bundle_definition(world.plane()).unwrap();
    world.create(&NAMESPACE.object(TRUST, json!({})));
    world
}

fn start_original(world: &World, flags: &[&str]) -> Running {
    let plane = world.plane();
    let kubeconfig = plane.kubeconfig(&plane.certificate(&User::admin(ORIGINAL)).unwrap()).unwrap();
    let namespace = format!("--trust-namespace={TRUST}");
    let flags = [&[namespace.as_str(), "--secret-targets-enabled"], flags].concat();
    let original = Original::TrustManager.start(plane, &kubeconfig, &flags).unwrap();
    original.register_webhook(plane).unwrap();
    original
}

fn start_plugin(world: &World, mut config: Value) -> Host {
    config["trustNamespace"] = TRUST.into();
    config["secretTargetsEnabled"] = true.into();
    let host = start(world, world.host().serving_webhooks(), config);
    world.wait_for_dry_run(&circular_bundle(), |reply| reply.code == 422);
    host
}

/// All that a user sees of the Bundles and of the objects of their names, without uids and times.
fn view(world: &World) -> BTreeMap<String, Value> {
    let mut view = BTreeMap::new();
    for name in BUNDLES {
        let bundle = world.get(BUNDLE, name);
        let synced = condition(&bundle, "Synced");
        let status = json!({
            "status": synced["status"], "reason": synced["reason"], "generation": synced["observedGeneration"],
            "defaultCAVersion": bundle["status"]["defaultCAVersion"],
        });
        view.insert(format!("Bundle {name}"), status);
        for kind in [CONFIG_MAP, SECRET] {
            let path = format!("/api/v1/{}?fieldSelector=metadata.name={name}", kind.plural());
            for target in world.send("GET", &path, None).unwrap()["items"].as_array().unwrap() {
                let namespace = target["metadata"]["namespace"].as_str().unwrap();
                // Each cluster has a namespace of the harness under a name of its own.
                let namespace = if namespace == world.namespace() { "world" } else { namespace };
                view.insert(format!("{} {namespace}/{name}", kind.kind), visible(target.clone(), &bundle));
            }
        }
    }
    view
}

fn visible(mut target: Value, bundle: &Value) -> Value {
    let mut metadata = target["metadata"].take();
    for owner in metadata["ownerReferences"].as_array_mut().into_iter().flatten() {
        owner["uid"] = (owner["uid"] == bundle["metadata"]["uid"]).into();
    }
    for field in ["labels", "annotations", "ownerReferences", "finalizers"] {
        target["metadata"][field] = metadata[field].take();
    }
    for pointer in ["/data/ca.p12", "/binaryData/ca.p12"] {
        if let Some(store) = target.pointer_mut(pointer) {
            *store = keystores::opened(store.as_str().unwrap()).into();
        }
    }
    target
}

/// Waits until the two clusters look the same, and gives what they show.
#[track_caller]
fn wait_until_alike(theirs: &World, ours: &World, after: &str) -> BTreeMap<String, Value> {
    eventually(&format!("the same objects after {after}"), || {
        let (theirs, ours) = (view(theirs), view(ours));
        match theirs.keys().chain(ours.keys()).find(|key| theirs.get(*key) != ours.get(*key)) {
            None => Ok(ours),
            Some(key) => {
                let [theirs, ours] = [&theirs, &ours].map(|view| json!(view.get(key)));
                Err(format!("{key}: {:.3000}", json_patch::diff(&theirs, &ours).to_string()))
            }
        }
    })
}

/// A package of the plugin's built-in roots, whose subjects and encodings are those of real CAs.
fn package_of_real_roots(world: &World) -> String {
    let _host = start(world, world.host(), json!({"targetNamespaces": [TRUST]}));
    world.create(&bundle("roots", json!([{"useDefaultCAs": true}]), json!({"configMap": {"key": "pem"}})));
    let roots = world.within(TRUST).wait_for(CONFIG_MAP, "roots")["data"]["pem"].take();
    world.delete(BUNDLE, "roots");
    json!({"name": "real-roots", "version": "1", "bundle": roots}).to_string()
}

#[test]
#[ignore = "long"]
fn same_random_edits_give_the_same_objects_and_verdicts_as_the_original() {
    compare(1, &[], json!({}));
}

#[test]
#[ignore = "long"]
fn same_random_edits_give_the_same_objects_as_the_original_when_both_filter_certificates() {
    let flags = ["--filter-expired-certificates", "--filter-non-ca-certs"];
    compare(2, &flags, json!({"filterExpiredCertificates": true, "filterNonCACerts": true}));
}

fn compare(seed: u64, flags: &[&str], mut config: Value) {
    let (theirs, ours) = (cluster(), cluster());
    let (package, folder) = (package_of_real_roots(&ours), tempfile::tempdir().unwrap());
    let file = folder.path().join("package.json");
    std::fs::write(&file, &package).unwrap();
    ours.within(TRUST).create(&config_map("package", json!({"package.json": package})));
    config["defaultPackage"] = json!({"configMap": "package"});
    let location = format!("--default-package-location={}", file.display());
    let _original = start_original(&theirs, &[flags, &[location.as_str()]].concat());
    let host = start_plugin(&ours, config);

    let (mut edits, mut seen) = (Edits::new(seed), BTreeSet::new());
    let mut all = edits.first();
    all.extend((0..STEPS).map(|_| edits.next()));
    for (step, edit) in all.iter().enumerate() {
        let replies = [&theirs, &ours].map(|world| edit.send(world));
        assert_eq!(replies[0].code, replies[1].code, "{edit:?}: {replies:?}");
        assert!(matches!(replies[0].code, 200 | 201 | 404), "{edit:?}: {replies:?}");
        host.settle();
        let shown = json!(wait_until_alike(&theirs, &ours, &format!("step {step}, {edit:?}"))).to_string();
        seen.extend(OUTCOMES.into_iter().filter(|outcome| shown.contains(outcome)));
    }
    assert_eq!(seen, BTreeSet::from(OUTCOMES), "the edits of this seed miss an outcome");

    let mut allowed = 0;
    for _ in 0..VERDICTS {
        let bundle = edits.doubtful_bundle();
        let replies = [&theirs, &ours].map(|world| world.dry_run(&bundle));
        assert!(replies.iter().all(|reply| matches!(reply.code, 201 | 403 | 422)), "{replies:?}");
        assert_eq!(replies[0].code == 201, replies[1].code == 201, "{bundle}: {replies:?}");
        allowed += usize::from(replies[0].code == 201);
    }
    assert!((VERDICTS / 5..VERDICTS * 4 / 5).contains(&allowed), "{allowed} Bundles were allowed");
}

/// Each of these must be in the objects at some step: reasons, formats, and OpenSSL's names of the ciphers.
const OUTCOMES: [&str; 9] = [
    "\"Synced\"",
    "SourceNotFound",
    "SourceBuildError",
    "real-roots-1-",
    "ca.jks",
    "\"ca.p12\":\"MI",
    "40BitRC2",
    "TripleDES",
    "AES-256-CBC",
];

/// The uid and the exact values of each target.
fn stored(world: &World) -> Vec<Value> {
    let all = [CONFIG_MAP, SECRET].into_iter().flat_map(|kind| targets(world, kind, LABEL));
    let part = |it: Value| {
        let [uid, labels, annotations, owners] =
            ["uid", "labels", "annotations", "ownerReferences"].map(|field| &it["metadata"][field]);
        json!([uid, labels, annotations, owners, it["data"], it["binaryData"]])
    };
    all.map(part).collect()
}

/// The README's step for going back: the plugin's entries in `managedFields` become the original's.
fn hand_back(world: &World) {
    let targets = [CONFIG_MAP, SECRET].map(|kind| (kind, targets(world, kind, LABEL)));
    for (kind, objects) in targets.into_iter().chain([(BUNDLE, world.list(BUNDLE))]) {
        for object in objects {
            let mut entries = object["metadata"]["managedFields"].as_array().unwrap().iter();
            let ours = entries.position(|entry| entry["manager"] == "tholepin/trust-manager").unwrap();
            let path = format!("/metadata/managedFields/{ours}/manager");
            let api = world.within(object["metadata"]["namespace"].as_str().unwrap_or_default());
            api.patch(
                kind,
                name_of(&object),
                json!([{"op": "replace", "path": path, "value": "trust-manager"}]),
            );
        }
    }
}

#[test]
#[ignore = "long"]
fn switching_to_the_plugin_and_back_changes_no_target() {
    let (world, name) = (cluster(), "roots");
    let (trust, teams) = (world.within(TRUST), ["a", "b", "c"].map(|suffix| world.another_namespace(suffix)));
    let [one, two, three] = &["one", "two", "three"].map(ca);
    trust.create(&config_map("source", json!({"ca.crt": one})));
    let target = json!({
        "configMap": {"key": "ca.crt", "metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}},
        "secret": {"key": "ca.crt"},
        "additionalFormats": {"jks": {"key": "ca.jks"}, "pkcs12": {"key": "ca.p12", "password": PASSWORDS[0]}},
        "namespaceSelector": {"matchExpressions": [{"key": "excluded", "operator": "DoesNotExist"}]},
    });
    let change_source = |pem: &str| {
        trust.patch(CONFIG_MAP, "source", json!({"data": {"ca.crt": pem}}));
        eventually("every target to change", || {
            let texts =
                [(CONFIG_MAP, pem.trim_end().to_owned()), (SECRET, BASE64_STANDARD.encode(pem.trim_end()))];
            texts.iter().all(|(kind, text)| {
                targets(&world, *kind, LABEL).iter().all(|it| it["data"]["ca.crt"] == *text)
            })
        });
    };
    let exclude = |team: &Api| {
        world.patch(NAMESPACE, team.namespace(), json!({"metadata": {"labels": {"excluded": "yes"}}}));
        [CONFIG_MAP, SECRET].into_iter().for_each(|kind| team.wait_until_gone(kind, name));
    };
    let original = start_original(&world, &[]);
    world.create(&bundle(name, json!([{"configMap": {"name": "source", "key": "ca.crt"}}]), target));
    wait_for_reason(&world, name, "Synced");
    drop(original);
    originals::unregister_webhook(world.plane()).unwrap();
    let before = stored(&world);

    let mut host = start_plugin(&world, json!({}));
    eventually("the plugin's condition", || {
        wait_for_reason(&world, name, "Synced").contains("every selected")
    });
    host.assert_at_rest(BUNDLE, name);
    assert_eq!(stored(&world), before);
    let writes = [world.audit().writes_to("configmaps"), world.audit().writes_to("secrets")].concat();
    assert_eq!(writes.len(), before.len(), "each target has one write, to its managedFields");
    change_source(two);
    exclude(&teams[0]);

    host.remove(PLUGIN);
    world.wait_until_gone(VALIDATING, "tholepin-trust-manager");
    host.stop();
    world.wait_for_dry_run(&circular_bundle(), |reply| reply.code == 201);
    let (between, audit) = (stored(&world), world.plane().audit_from_now(ORIGINAL));
    hand_back(&world);
    let _original = start_original(&world, &[]);
    eventually("the original's condition", || {
        !wait_for_reason(&world, name, "Synced").contains("every selected")
    });
    assert_eq!(stored(&world), between);
    assert_eq!(audit.writes_to("configmaps").len() + audit.writes_to("secrets").len(), 0);
    change_source(three);
    exclude(&teams[1]);

    let uids = |all: &[Value]| all.iter().map(|it| it[0].to_string()).collect::<BTreeSet<_>>();
    let after = uids(&stored(&world));
    assert!(after.is_subset(&uids(&before)) && after.len() == before.len() - 4);
}
