//! An API server that is away, restored, overloaded or wants a new token.

use std::process::Command;
use std::time::Duration;

use crate::harness::*;

#[test]
fn host_waits_for_a_server_that_is_down_at_its_start_and_rides_out_a_restart() {
    let world = World::private();
    world.create(&thing("before", json!({})));
    let mut host = world.host();
    host.add("mirror", &Module::script(), mirror(""));

    world.plane().kill_part(Part::ApiServer);
    host.spawn();
    host.wait_for_log(json!({"level": "WARN"}));
    assert!(!host.is_ready());
    world.plane().start_part(Part::ApiServer).unwrap();
    world.wait_for(CONFIG_MAP, "before");

    world.plane().kill_part(Part::ApiServer);
    assert_eq!(host.probe("/healthz").0, 200);
    world.plane().start_part(Part::ApiServer).unwrap();
    world.delete(CONFIG_MAP, "before");
    world.create(&thing("after", json!({})));

    eventually_eq(|| world.names(CONFIG_MAP), ["after", "before"]);
    host.assert_at_rest(THING, "after");
}

#[test]
fn etcd_restored_to_an_earlier_revision_brings_a_relist_and_no_key_waits_for_ever() {
    let world = World::private();
    let plane = world.plane();
    let backup = plane.dir().join("backup");
    let host = world.run("mirror", &Module::script(), mirror(""));
    world.create(&thing("a", json!({"size": "small"})));
    world.wait_for(CONFIG_MAP, "a");
    plane.stop_part(Part::Etcd);
    assert!(Command::new("cp").arg("-a").arg(plane.etcd_dir()).arg(&backup).status().unwrap().success());
    plane.start_part(Part::Etcd).unwrap();
    eventually("etcd to be back", || world.try_patch(THING, "a", json!({"spec": {"size": "large"}})));
    // Far enough ahead that the restored etcd does not catch up by itself.
    world.create_all((0..100).map(|n| SECRET.object(&format!("filler-{n}"), json!({}))));
    world.create(&thing("lost", json!({})));
    world.wait_for(CONFIG_MAP, "lost");
    world.wait_for_field(CONFIG_MAP, "a", "/data/size", "large");

    plane.kill_part(Part::ApiServer);
    plane.kill_part(Part::Etcd);
    std::fs::remove_dir_all(plane.etcd_dir()).unwrap();
    std::fs::rename(backup, plane.etcd_dir()).unwrap();
    plane.start_part(Part::Etcd).unwrap();
    plane.start_part(Part::ApiServer).unwrap();
    world.patch(THING, "a", json!({"spec": {"size": "medium"}}));

    world.wait_for_field(CONFIG_MAP, "a", "/data/size", "medium");
    world.patch(THING, "a", json!({"spec": {"size": "tiny"}}));
    world.wait_for_field(CONFIG_MAP, "a", "/data/size", "tiny");
    host.assert_at_rest(THING, "a");
    assert_eq!(world.names(CONFIG_MAP), ["a"]);
}

#[test]
fn retry_after_is_honoured_by_lists_watches_and_writes() {
    let world = World::new();
    let proxy = world.proxy();
    let throttled = [("list", "things"), ("watch", "things"), ("apply", "configmaps")];
    for (verb, resource) in throttled {
        proxy.on(verb, resource).once().throttle(2);
    }
    let mut host = world.host().through(&proxy);
    host.add("mirror", &Module::script(), mirror(""));
    world.create(&thing("a", json!({})));

    host.start();

    world.wait_for(CONFIG_MAP, "a");
    for (verb, resource) in throttled {
        let calls =
            eventually("a second try", || Some(proxy.calls(verb, resource)).filter(|calls| calls.len() > 1));
        assert!(calls[1].at - calls[0].at >= Duration::from_secs(2), "the {verb} came back early");
    }
}

#[test]
fn rotated_token_is_picked_up_from_a_file_or_an_exec_plugin_without_a_failure() {
    let world = World::new();
    let accounts = world.within(ACCOUNTS);
    // A token that is bound to a Secret dies with it.
    let anchor = accounts.create(&SECRET.object(world.namespace(), json!({})));
    let bound = SECRET.with(json!({"name": name_of(&anchor), "uid": anchor["metadata"]["uid"]}));
    let path = accounts.path(SERVICE_ACCOUNT, &format!("{}/token", world.namespace()));
    let request = json!({"spec": {"boundObjectRef": bound}});
    let reply = accounts.send("POST", &path, Some(("application/json", &request))).unwrap();
    let old = reply["status"]["token"].as_str().unwrap();

    let api_version = "client.authentication.k8s.io/v1";
    let exec = json!({"apiVersion": api_version, "command": "cat", "args": ["files/credential"], "interactiveMode": "Never"});
    let mut hosts = [
        world.host().in_cluster(),
        world.host().connecting_with(&world.kubeconfig_for(json!({"exec": exec}))),
    ];
    let give = |host: &Host, token: &str| {
        host.file("serviceaccount/token", format!("{token}\n"));
        let credential =
            json!({"apiVersion": api_version, "kind": "ExecCredential", "status": {"token": token}});
        host.file("credential", credential.to_string());
    };
    for (host, name) in hosts.iter_mut().zip(["file", "exec"]) {
        give(host, old);
        let steps = json!([{"child": config_map(name, json!({}))}]);
        host.add(name, &Module::script(), script_spec(json!({"for": THING, "owns": [CONFIG_MAP]}), steps));
        host.start();
        give(host, world.token());
    }

    accounts.delete(SECRET, name_of(&anchor));
    eventually("the old token to be refused", || world.with_token(old).send("GET", "/api", None).is_err());
    world.create(&thing("a", json!({})));

    eventually_eq(|| world.names(CONFIG_MAP), ["exec", "file"]);
    for host in &hosts {
        assert_eq!(host.logged(json!({"message": "reconcile failed"})), [] as [Value; 0]);
    }
}
