//! Writes that need an RBAC rule of their own: subresources, and those with special verbs.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{CertificateParams, KeyPair};

use super::*;

const CSR: Kind = Kind::known("certificates.k8s.io/v1", "CertificateSigningRequest");
const ROLE: Kind = Kind::known("rbac.authorization.k8s.io/v1", "Role");
const ROLE_BINDING: Kind = Kind::known("rbac.authorization.k8s.io/v1", "RoleBinding");

#[test]
fn csr_is_approved_with_one_write_and_only_for_the_declared_signer() {
    let world = World::new();
    let signer = format!("{}/clients", world.group());
    let controller = json!({
        "for": CSR.with(json!({"labels": format!("test={}", world.namespace())})),
        "writes": [CSR.with(json!({"subresources": ["approval"]}))],
        "specialVerbs": [{"verb": "approve", "resource": "signers", "names": [signer]}],
    });
    let status = json!({"conditions": [{"type": "Approved", "status": "True", "reason": "Trusted"}]});
    let approved = CSR.object("${object.metadata.name}", json!({"status": status}));
    let mut host = run_with_roles(
        &world,
        controller,
        json!([{"apply": approved, "options": {"subresource": "approval"}}]),
    );
    let request = CertificateParams::default().serialize_request(&KeyPair::generate().unwrap()).unwrap();
    let create = |name: &str, signer: &str| {
        let request = BASE64_STANDARD.encode(request.pem().unwrap());
        let spec = json!({"request": request, "signerName": signer, "usages": ["client auth"]});
        world.create(
            &CSR.object(name, json!({"metadata": {"labels": {"test": world.namespace()}}, "spec": spec})),
        );
    };
    let (ours, foreign) = (world.unique("ours"), world.unique("foreign"));

    create(&ours, &signer);

    world.wait_for_condition(CSR, &ours, "Approved", "True");
    host.restart();
    host.assert_at_rest(CSR, &ours);
    assert_eq!(
        writes_to(world.audit(), "certificatesigningrequests"),
        [format!("patch {ours}/approval 200")]
    );

    create(&foreign, "example.com/others");
    assert_has(
        world.within("default").wait_for_warning(CSR, &foreign, "WriteFailed"),
        &["example.com/others"],
    );
}

#[test]
fn pod_is_bound_resized_and_given_an_ephemeral_container_with_one_write_each() {
    let world = World::new();
    let sized = |cpu: &str| json!([{"name": "main", "resources": {"requests": {"cpu": cpu}}}]);
    for name in ["applied", "patched"] {
        let mut pod = pod(name, json!({}));
        pod["spec"]["containers"][0]["resources"] = sized("100m")[0]["resources"].take();
        world.create(&pod);
    }
    let parts = [
        ("binding", json!({"nodeName": "worker"})),
        ("resize", json!({"containers": sized("200m")})),
        ("ephemeralcontainers", json!({"ephemeralContainers": [{"name": "debug", "image": "busybox"}]})),
    ];
    let applies = parts.iter().map(|(part, spec)| {
        json!({"apply": POD.object("applied", json!({"spec": spec})), "options": {"subresource": part}})
    });
    let patches = parts[1..].iter().map(|(part, spec)| {
        let options = json!({"subresource": part, "patchType": "strategic"});
        json!({"patch": POD.named("patched"), "with": {"spec": spec}, "options": options})
    });
    let pods =
        POD.with(json!({"verbs": ["apply", "patch"], "subresources": parts.each_ref().map(|part| part.0)}));
    let controller = for_things(json!({"writes": [pods]}));
    let steps = json!(applies.chain(patches).collect::<Vec<_>>());
    world.create(&thing("a", json!({})));
    let (code, text) = crate::changing::plan::plan(
        &world,
        &Module::script(),
        &script_spec(controller.clone(), steps.clone()),
        &[],
    );
    assert_eq!(code, 2, "{text}");
    assert_has(text, &["spec.nodeName: (none) -> \"worker\"", "200m", "busybox"]);

    let mut host = run_with_roles(&world, controller, steps);

    for name in ["applied", "patched"] {
        world.wait_for_field(POD, name, "/spec/ephemeralContainers/0/image", "busybox");
        assert_eq!(world.field(POD, name, "/spec/containers/0/resources/requests/cpu"), "200m");
    }
    assert_eq!(world.field(POD, "applied", "/spec/nodeName"), "worker");
    host.assert_at_rest(THING, "a");
    world.patch_status(POD, "applied", json!({"phase": "Running"}));
    world.patch_status(POD, "patched", json!({"phase": "Running"}));
    host.restart();
    host.assert_at_rest(THING, "a");
    assert_eq!(
        writes_to(world.audit(), "pods"),
        [
            "create applied/binding 201",
            "patch applied/resize 200",
            "patch applied/ephemeralcontainers 200",
            "patch patched/resize 200",
            "patch patched/ephemeralcontainers 200",
        ]
    );
}

#[test]
fn terminating_pod_is_deleted_or_evicted_again_only_to_shorten_its_grace_period() {
    let world = World::new();
    let pods = POD.with(json!({"verbs": ["delete", "evict"]}));
    let host = run_with_roles(&world, for_things(json!({"writes": [pods]})), json!([]));
    for verb in ["delete", "evict"] {
        world.create(&pod(verb, json!({"spec": {"nodeName": "worker"}})));
        let audit = world.audit_from_now();
        for (asked, granted) in [(900, 900), (1200, 900), (600, 600), (0, 0)] {
            carry_out(
                &world,
                "a",
                json!([{verb: POD.named(verb), "options": {"gracePeriodSeconds": asked}}]),
            );
            let expected = Some(granted).filter(|seconds| *seconds > 0);
            world.wait_for_field(POD, verb, "/metadata/deletionGracePeriodSeconds", expected);
        }
        host.settle();
        assert!(!world.exists(POD, verb));
        assert_eq!(audit.writes_to("pods").len(), 3, "{:?}", writes_to(&audit, "pods"));
    }
}

#[test]
fn special_verbs_let_a_plugin_grant_what_it_does_not_hold_and_only_the_named_roles() {
    let world = World::new();
    let rules = json!({"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]});
    let (named, other) = (world.unique("named"), world.unique("other"));
    world.create_all([&named, &other].map(|name| CLUSTER_ROLE.object(name, rules.clone())));
    let verbs = json!([
        {"verb": "bind", "resource": "clusterroles", "names": [named]},
        {"verb": "escalate", "resource": "roles"},
    ]);
    let controller = for_things(json!({"owns": [ROLE, ROLE_BINDING], "specialVerbs": verbs}));
    let host = run_with_roles(&world, controller, json!([]));
    let bind = |role: &str| {
        let role_ref = json!({"apiGroup": ROLE.group(), "kind": "ClusterRole", "name": role});
        let subjects = json!([{"kind": "ServiceAccount", "name": "reader"}]);
        json!({"child": ROLE_BINDING.object(role, json!({"roleRef": role_ref, "subjects": subjects}))})
    };

    carry_out(&world, "a", json!([bind(&named), {"child": ROLE.object("reader", rules)}]));

    assert!(world.exists(ROLE_BINDING, &named) && world.exists(ROLE, "reader"));
    host.assert_at_rest(THING, "a");
    assert_has(refusal_of(&world, "b", bind(&other), "WriteFailed"), &["not currently held"]);
}
