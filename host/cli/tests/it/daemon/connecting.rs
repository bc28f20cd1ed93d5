//! Each way to reach the API server.

use base64::prelude::{BASE64_STANDARD, Engine};
use tholepin_devkit::control_plane::{Credentials, KeyedCertificate, User, kubectl};
use tholepin_devkit::process::Scratch;

use super::tunnels::{ForwardProxy, TlsFront};
use crate::harness::*;

#[track_caller]
fn assert_reconciles(world: &World, mut host: Host) -> Host {
    host.add("mirror", &Module::script(), mirror(""));
    host.start();
    world.create(&thing("a", json!({})));
    world.wait_for(CONFIG_MAP, "a");
    assert_eq!(world.audit().creates("configmaps").len(), 1, "the host is not the test's user");
    assert!(!host.log().contains(world.token()), "the token is in the log");
    host
}

/// A client certificate with the name, and so the RBAC permissions, of the test's user.
fn certificate(world: &World) -> KeyedCertificate {
    match world.plane().certificate(&User::new(&world.user(), &[])).unwrap() {
        Credentials::Certificate(certificate) => certificate,
        Credentials::Token(_) => unreachable!(),
    }
}

#[test]
fn token_in_a_kubeconfig() {
    let world = World::new();
    assert_reconciles(
        &world,
        world.host().connecting_with(&world.kubeconfig_for(json!({"token": world.token()}))),
    );
}

#[test]
fn client_certificate_in_a_kubeconfig() {
    let world = World::new();
    let KeyedCertificate { certificate, key } = certificate(&world);
    let user = json!({
        "client-certificate-data": BASE64_STANDARD.encode(certificate),
        "client-key-data": BASE64_STANDARD.encode(key),
    });
    assert_reconciles(&world, world.host().connecting_with(&world.kubeconfig_for(user)));
}

#[test]
fn certificate_files_relative_to_the_kubeconfig() {
    let world = World::new();
    let host = world.host();
    let KeyedCertificate { certificate, key } = certificate(&world);
    host.file("tls/ca.crt", world.plane().ca_certificate());
    host.file("tls/client.crt", certificate);
    host.file("tls/client.key", key);
    let config = kubeconfig(
        json!({"server": world.plane().url(), "certificate-authority": "tls/ca.crt"}),
        json!({"client-certificate": "tls/client.crt", "client-key": "tls/client.key"}),
    );
    assert_reconciles(&world, host.connecting_with(&config));
}

#[test]
fn exec_plugin_in_a_kubeconfig() {
    let world = World::new();
    let host = world.host();
    let api_version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": api_version, "kind": "ExecCredential", "status": {"token": world.token()}});
    let path = host.file("credential.json", credential.to_string());
    let exec =
        json!({"apiVersion": api_version, "command": "cat", "args": [path], "interactiveMode": "Never"});
    assert_reconciles(&world, host.connecting_with(&world.kubeconfig_for(json!({"exec": exec}))));
}

#[test]
fn service_account_inside_a_cluster() {
    let world = World::new();
    assert_reconciles(&world, world.host().in_cluster());
}

#[test]
fn kubectl_proxy() {
    let world = World::new();
    let host = world.host();
    let scratch = Scratch::new("tholepin-kubectl-").unwrap();
    let mut command = kubectl().unwrap().command();
    command
        .args(["proxy", "--port=0", "--kubeconfig"])
        .arg(host.file("for-kubectl", world.kubeconfig().to_string()));
    let _proxy = scratch.spawn("kubectl", command.env("HOME", scratch.path())).unwrap();
    let address = eventually("kubectl to serve", || {
        let log = std::fs::read_to_string(scratch.log("kubectl")).ok()?;
        Some(log.split_once("Starting to serve on ")?.1.split_once('\n')?.0.to_owned())
    });

    // As people write it: no user at all.
    let config = json!({
        "current-context": "proxy",
        "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{address}")}}],
        "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
    });
    assert_reconciles(&world, host.connecting_with(&config));
}

#[test]
fn https_proxy_is_not_used_for_a_server_on_this_machine() {
    let (world, corporate_proxy) = (World::new(), Endpoint::ok());
    assert_reconciles(&world, world.host().env("HTTPS_PROXY", corporate_proxy.url()));
    assert!(corporate_proxy.requests().is_empty());
}

#[test]
fn context_flag_wins_over_the_current_context() {
    let world = World::new();
    let mut config = world.kubeconfig();
    config["users"].as_array_mut().unwrap().push(json!({"name": "nobody", "user": {"token": "wrong"}}));
    let other = json!({"name": "other", "context": {"cluster": "test", "user": "nobody"}});
    config["contexts"].as_array_mut().unwrap().push(other);
    config["current-context"] = "other".into();
    assert_reconciles(&world, world.host().connecting_with(&config).flag("--context", "test"));
}

#[test]
fn kubeconfig_variable_merges_its_files_and_skips_a_missing_one() {
    let world = World::new();
    let host = world.host().without("--kubeconfig");
    let mut first = world.kubeconfig();
    let second = json!({"apiVersion": "v1", "kind": "Config", "users": first["users"].take()});
    let files = [
        host.file("first", first.to_string()),
        host.home().join("missing"),
        host.file("second", second.to_string()),
    ];
    assert_reconciles(&world, host.env("KUBECONFIG", std::env::join_paths(files).unwrap()));
}

#[test]
fn kubeconfig_in_the_home_folder() {
    let world = World::new();
    let host = world.host().without("--kubeconfig");
    let home = host.file("home/.kube/config", world.kubeconfig().to_string());
    assert_reconciles(&world, host.env("HOME", home.ancestors().nth(2).unwrap()));
}

#[test]
fn kubeconfig_saved_by_powershell() {
    let world = World::new();
    let host = world.host().without("--kubeconfig");
    let text = format!(
        "\u{feff}# From the platform team\n{}",
        serde_saphyr::to_string(&world.kubeconfig()).unwrap()
    );
    let utf16: Vec<u8> = text.replace('\n', "\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let path = host.file("utf16", utf16);
    assert_reconciles(&world, host.flag("--kubeconfig", path));
}

/// A host that takes the API server for a remote one. The resolver reads `127.1` as `127.0.0.1`.
fn host_of_remote_server(world: &World, proxy_url: Option<String>) -> Host {
    let mut config = world.kubeconfig();
    let cluster = &mut config["clusters"][0]["cluster"];
    cluster["server"] = format!("https://127.1:{}", world.plane().port()).into();
    (cluster["tls-server-name"], cluster["proxy-url"]) = ("localhost".into(), proxy_url.into());
    world.host().connecting_with(&config)
}

#[test]
fn https_proxy_may_lack_a_scheme_or_be_socks5_and_no_proxy_may_end_in_a_comma() {
    for (scheme, no_proxy, is_used) in [
        ("", "", true),
        ("socks5://", "", true),
        ("http://", "a.example,", true),
        ("http://", "a.example,127.1,", false),
    ] {
        let world = World::new();
        let proxy = ForwardProxy::to(world.plane().port());
        let host =
            host_of_remote_server(&world, None).env("HTTPS_PROXY", format!("{scheme}{}", proxy.address));
        assert_reconciles(&world, host.env("NO_PROXY", no_proxy));
        assert_eq!(proxy.was_used(), is_used, "{scheme} with {no_proxy}");
    }
}

#[test]
fn proxy_url_in_a_kubeconfig_is_used_whatever_no_proxy_says() {
    let world = World::new();
    let proxy = ForwardProxy::to(world.plane().port());
    let host = host_of_remote_server(&world, Some(format!("http://{}", proxy.address)));
    assert_reconciles(&world, host.env("NO_PROXY", "*"));
    assert!(proxy.was_used());
}

#[test]
fn host_carries_on_when_the_clusters_ca_is_rotated() {
    for source in ["pod", "certificate-authority", "certificate-authority-data"] {
        let world = World::new();
        let proxy = world.proxy();
        let front = TlsFront::before(proxy.url());
        let host = match source {
            "pod" => world.host().in_cluster().env("KUBERNETES_SERVICE_PORT", front.port.to_string()),
            _ => world.host(),
        };
        let rotate = |host: &Host| {
            let ca = front.rotate();
            let path = host.file("serviceaccount/ca.crt", &ca);
            let value =
                if source.ends_with("-data") { json!(BASE64_STANDARD.encode(ca)) } else { json!(path) };
            let cluster = json!({"server": format!("https://127.0.0.1:{}", front.port), source: value});
            host.file("kubeconfig", kubeconfig(cluster, json!({})).to_string());
        };
        rotate(&host);
        let host = assert_reconciles(&world, host);

        rotate(&host);

        world.create(&thing("b", json!({})));
        world.wait_for(CONFIG_MAP, "b");
    }
}

#[test]
fn plugins_requests_do_not_carry_the_kubeconfigs_impersonation() {
    let world = World::new();
    let user = json!({
        "token": world.token(), "as": "operator", "as-groups": ["system:masters"],
        "as-uid": "1", "as-user-extra": {"team": ["platform"]},
    });
    let host = world.host().connecting_with(&world.kubeconfig_for(user));
    let mut confined = script_spec(json!({"for": THING}), json!([]));
    confined["serviceAccount"] = json!({"namespace": world.namespace(), "name": "powerless"});
    host.add("confined", &Module::script(), confined);

    // The user `operator` has no permissions but those of its group, so the host's own requests carry that.
    let host = assert_reconciles(&world, host);

    host.wait_for_log(json!({"plugin": "confined", "message": "plugin waiting"}));
    assert!(host.log().contains("powerless may not list things"));
}
