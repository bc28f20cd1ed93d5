//! Two teams that have only `admin` in their namespaces, on one host that the chart has installed.

use tholepin_devkit::control_plane::User;

use super::chart::{self, SYSTEM};
use super::kubelet::Kubelet;
use super::registry_server::Registry;
use super::*;

const RBAC: &str = "rbac.authorization.k8s.io";
const ROLE_BINDING: Kind = Kind::known("rbac.authorization.k8s.io/v1", "RoleBinding");

struct Team {
    /// As an administrator of the cluster.
    api: Api,
    kubeconfig: PathBuf,
    /// The object that it applies.
    plugin: Value,
}

impl Team {
    fn kubectl(&self, arguments: &[&str]) -> Command {
        let mut command = tholepin_devkit::control_plane::kubectl().unwrap().command();
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .arg("--cache-dir")
            .arg(self.kubeconfig.with_extension("cache"));
        command.args(arguments);
        command
    }

    fn tholepin(&self, arguments: &[&str]) -> Command {
        let mut command = tholepin();
        command.env("KUBECONFIG", &self.kubeconfig).args(arguments);
        command
    }

    fn file(&self, content: impl AsRef<[u8]>) -> String {
        let path = self.kubeconfig.with_extension("yaml");
        std::fs::write(&path, content).unwrap();
        path.display().to_string()
    }

    fn apply(&self, change: Value) -> Command {
        self.kubectl(&["apply", "-f", &self.file(merged(self.plugin.clone(), change).to_string())])
    }

    /// What the docs tell a team to do.
    fn onboard(
        world: &World,
        registry: &Registry,
        (name, module): (&str, &Module),
        kubeconfig: PathBuf,
        user: &str,
    ) -> Team {
        world.create(&NAMESPACE.object(name, json!({})));
        let binding = json!({"roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "admin"}, "subjects": [{"kind": "User", "name": user}]});
        world.within(name).create(&ROLE_BINDING.object("team", binding));
        let pinned = registry.push(module, &format!("{name}/mirror:1"));
        let steps =
            json!([{"log": format!("hello from {name}")}, {"count": "seen_total"}, mirror_step(name)]);
        let mut spec = script_spec(json!({"for": THING, "owns": [CONFIG_MAP]}), steps);
        spec["config"]["manifest"]["metrics"] =
            json!([{"name": "seen_total", "type": "counter", "help": "Calls."}]);
        spec["module"] = json!({"oci": pinned, "plainHttp": true});
        let plugin =
            NAMESPACED_PLUGIN.object("mirror", json!({"metadata": {"namespace": name}, "spec": spec}));
        let team = Team { api: world.within(name), kubeconfig, plugin };

        let roles = output_of(&mut team.tholepin(&[
            "rbac",
            &pinned,
            "--plain-http",
            "--config",
            &team.file(team.plugin.to_string()),
        ]));
        eventually("the role admin to cover it", || {
            team.kubectl(&["apply", "-f", &team.file(&roles)]).output().unwrap().status.success()
        });
        output_of(&mut team.apply(json!({})));
        team.api.create(&thing("same", json!({"size": format!("size of {name}")})));
        team
    }

    #[track_caller]
    fn wait_for_reason(&self, reason: &str, words: &str) {
        eventually(&format!("the tenant to say {reason}: {words}"), || {
            let plugin = self.api.get(NAMESPACED_PLUGIN, "mirror");
            let ready = condition(&plugin, "Ready");
            let fits = ready["observedGeneration"] == plugin["metadata"]["generation"]
                && ready["reason"] == reason
                && ready["message"].as_str().is_some_and(|message| message.contains(words));
            if fits { Ok(()) } else { Err(ready) }
        });
    }
}

struct Platform {
    world: World,
    registry: Registry,
    host: Host,
    _kubelet: Kubelet,
    /// It logs in with a token.
    red: Team,
    /// It logs in with a client certificate.
    blue: Team,
}

fn platform() -> Platform {
    let registry = Registry::start(&World::new(), false);
    let registries = format!("tenants.registries[0]={}/\\{{namespace\\}}", registry.address);
    let world = chart::installed(&[
        "tenants.enabled=true",
        &registries,
        "tenants.limits.timeout=5m",
        "leaseDuration=10m",
    ]);
    // Whoever installs a CRD says what teams may do with its kind.
    let rules = json!([{"apiGroups": [THING.group()], "resources": ["things", "things/status", "things/finalizers"], "verbs": ["*"]}]);
    let labels = json!({"rbac.authorization.k8s.io/aggregate-to-admin": "true"});
    world.create(&CLUSTER_ROLE.object("things", json!({"metadata": {"labels": labels}, "rules": rules})));

    let host = chart::start_pod(&world);
    let port: u16 = address_of(&host).rsplit_once(':').unwrap().1.parse().unwrap();
    let kubelet = Kubelet::start(&world, port);
    let mut pod = world.within(SYSTEM).field(DEPLOYMENT, "tholepin", "/spec/template");
    (pod["spec"]["nodeName"], pod["spec"]["containers"][0]["ports"]) =
        (json!(kubelet.node), json!([{"name": "metrics", "containerPort": port}]));
    world.within(SYSTEM).create(&POD.object("tholepin-0", pod));

    let token = json!({"token": world.plane().new_account("red")});
    let with_token = file(&world, "red", world.kubeconfig_for(token).to_string());
    let red = Team::onboard(
        &world,
        &registry,
        ("red", &Module::script()),
        with_token,
        &format!("system:serviceaccount:{ACCOUNTS}:red"),
    );
    let with_certificate =
        world.plane().kubeconfig(&world.plane().certificate(&User::new("blue", &[])).unwrap()).unwrap();
    let blue =
        Team::onboard(&world, &registry, ("blue", &Module::script_version("v2")), with_certificate, "blue");
    Platform { world, registry, host, _kubelet: kubelet, red, blue }
}

fn each_runs_and_reads_its_own(Platform { world, host, red, blue, .. }: &Platform) {
    for (team, own, other) in [(red, "red", "blue"), (blue, "blue", "red")] {
        team.wait_for_reason("Running", "");
        team.api.wait_for_field(CONFIG_MAP, "same", "/data/tag", own);
        eventually("its Event", || team.api.events(NAMESPACED_PLUGIN, "mirror").len() == 1);
        let plugin = format!("{own}.mirror");
        assert_has(
            &team.api.get(CONFIG_MAP, "same")["metadata"].to_string(),
            &[&format!("tholepin/{plugin}")],
        );

        let status = output_of(&mut team.tholepin(&["status", "-n", own]));
        let logs = output_of(&mut team.tholepin(&["logs", "mirror", "-n", own]));
        let saved = team.file("");
        let explained = output_of(&mut team.tholepin(&[
            "explain",
            "thing/same",
            "--plugin",
            &plugin,
            "-o=json",
            "--save",
            &saved,
        ]));

        assert_has(&status, &[&format!("{plugin}   Running")]);
        assert_has(&logs, &[&format!("hello from {own}"), "reconcileID="]);
        assert_has(&explained, &[&format!("size of {own}")]);
        assert_has(&output_of(&mut team.tholepin(&["replay", &saved])), &["The replay is exact."]);
        for text in [status, logs, explained] {
            assert!(
                !["{}.mirror", "from {}", "of {}"].iter().any(|it| text.contains(&it.replace("{}", other))),
                "{text}"
            );
        }
        assert!(host.metrics().sum(&format!("tenant:{own}:seen_total"), &[("plugin", &plugin)]) >= 1.0);
    }
    assert_has(&output_of(&mut red.tholepin(&["explain", "thing/same", "-n", "red"])), &["red/same"]);
    assert_has(&output_of(&mut command(world, "status")), &["blue.mirror", "red.mirror"]);
    let as_host = format!("--as=system:serviceaccount:{SYSTEM}:tholepin");
    assert_has(
        &finished(kubectl(world).args(["auth", "can-i", "list", "things", "-n=red", &as_host]), false).0,
        &["no"],
    );
}

fn neither_sees_the_others(Platform { world, host, red, .. }: &Platform) {
    for arguments in [
        &["status"][..],
        &["status", "blue.mirror"],
        &["logs", "mirror", "-n", "blue"],
        &["explain", "thing/same"],
        &["explain", "thing/same", "-n", "blue"],
        &["explain", "thing/same", "--plugin", "blue.mirror"],
        &["rollback", "blue.mirror", "--dry-run"],
    ] {
        assert_has(&error_of(&mut red.tholepin(arguments)), &["403 Forbidden", "red may not"]);
    }
    let foreign = ["explain", "thing/same", "-n", "blue", "--plugin", "red.mirror"];
    assert_has(&error_of(&mut red.tholepin(&foreign)), &["no such recording"]);

    let client = |from: [u8; 4]| plain_client().local_address(std::net::IpAddr::from(from)).build().unwrap();
    let get = |path: &str| client([127, 0, 0, 1]).get(format!("http://{}{path}", address_of(host)));
    let token =
        documents(&std::fs::read_to_string(&red.kubeconfig).unwrap())[0]["users"][0]["user"]["token"].clone();
    let as_red = |path: &str| get(path).bearer_auth(token.as_str().unwrap()).send().unwrap().status();
    let blues_module =
        format!("/recordings/modules/{}?plugin=red.mirror", Module::script_version("v2").digest());
    for path in [
        "/status",
        "/metrics",
        "/logs?plugin=red.mirror",
        "/recordings?kind=thing&name=same",
        "/rollback?plugin=red.mirror",
        &blues_module,
    ] {
        assert_eq!(get(path).send().unwrap().status(), 401, "{path}");
        assert_eq!(get(path).bearer_auth("made up").send().unwrap().status(), 401, "{path}");
    }
    assert_eq!(
        [as_red(&blues_module), as_red("/metrics"), as_red("/metrics?plugin=red.mirror")],
        [404, 403, 403]
    );
    let from_afar = client([127, 0, 0, 6])
        .get(format!("http://{}/status", address_of(host)))
        .send()
        .unwrap()
        .text()
        .unwrap();
    assert!(from_afar.contains("\"plugins\":[]"), "{from_afar}");
    assert!(!host.log().contains(token.as_str().unwrap()) && !host.log().contains(world.token()));
}

fn neither_uses_the_others(Platform { registry, red, blue, .. }: &Platform) {
    let secret = json!({"secretKeyRef": {"namespace": "blue", "name": "s", "key": "k"}});
    // A manifest in red's repository that names the layer of blue's module, whose bytes red does not have.
    let stolen = registry.push(&Module::script_version("v2"), "red/stolen:1");
    registry.damage(Module::script_version("v2").digest());
    for (spec, words) in [
        (
            json!({"serviceAccount": {"namespace": "blue", "name": "mirror"}}),
            "runs as a ServiceAccount of red",
        ),
        (json!({"module": {"pullSecret": {"namespace": "blue", "name": "s"}}}), "reads Secrets only in red"),
        (json!({"module": {"ca": secret}}), "reads Secrets only in red"),
        (json!({"module": blue.plugin["spec"]["module"]}), "may not use"),
        (json!({"module": {"oci": stolen}}), "does not match its digest"),
        (json!({"limits": {"memory": "1Gi"}}), "at most 128Mi"),
        (json!({"endpoints": {"a": {"url": "http://api.blue.svc"}}}), "this host allows none"),
    ] {
        output_of(&mut red.apply(json!({"spec": spec})));
        red.wait_for_reason("NotLoaded", words);
    }
    for spec in [
        json!({"namespaces": ["blue"]}),
        json!({"module": {"file": "/a"}}),
        json!({"module": {"ca": {"env": "A"}}}),
        json!({"crds": "update"}),
    ] {
        assert_has(&error_of(&mut red.apply(json!({"spec": spec}))), &["unknown field"]);
    }
    let forge =
        ["patch", "namespacedplugin/mirror", "-n=red", "--subresource=status", "--type=merge", "-p={}"];
    assert_has(&error_of(&mut red.kubectl(&forge)), &["Forbidden"]);

    let abroad = |kind: Kind| kind.with(json!({"namespace": "blue", "name": "same"}));
    let child = merged(config_map("planted", json!({})), json!({"metadata": {"namespace": "blue"}}));
    for (name, step) in [("reads", json!({"get": abroad(CONFIG_MAP)})), ("writes", json!({"child": child}))] {
        red.api.create(&thing(name, json!({"script": [step]})));
        eventually("its refusal", || {
            red.api.events(THING, name).iter().any(|event| event["type"] == "Warning")
        });
        red.api.delete(THING, name);
    }
    assert!(!blue.api.exists(CONFIG_MAP, "planted"));
}

fn each_rolls_back_and_leaves_by_itself(Platform { red, .. }: &Platform) {
    let mut config = red.plugin["spec"]["config"].clone();
    config["script"] = json!([mirror_step("second")]);
    output_of(&mut red.apply(json!({"spec": {"config": config}})));
    red.api.wait_for_field(CONFIG_MAP, "same", "/data/tag", "second");
    red.wait_for_reason("Running", "");

    output_of(&mut red.tholepin(&["rollback", "mirror", "-n", "red", "--yes"]));

    red.api.wait_for_field(CONFIG_MAP, "same", "/data/tag", "red");
    red.wait_for_reason("Running", "");
    assert_has(
        &output_of(&mut red.tholepin(&["uninstall", "red.mirror", "--yes"])),
        &["Uninstalled red.mirror"],
    );
    red.api.wait_until_gone(NAMESPACED_PLUGIN, "mirror");
    let complaint =
        || String::from_utf8(red.tholepin(&["logs", "red.mirror"]).output().unwrap().stderr).unwrap();
    eventually("its log to be dropped", || complaint().contains("has no plugin"));
}

#[test]
fn two_teams_serve_themselves_and_neither_can_use_or_see_what_is_the_others() {
    let platform = platform();

    each_runs_and_reads_its_own(&platform);
    neither_sees_the_others(&platform);
    neither_uses_the_others(&platform);
    each_rolls_back_and_leaves_by_itself(&platform);
}

#[test]
fn webhook_port_behind_a_service_is_closed_to_loopback_once_tenants_are_on() {
    let world = World::new();
    let mut host = world.host().switch("--tenants").flag("--tenant-registry", "registry.example");
    host = host
        .flag("--webhook-addr", "127.0.0.1:0")
        .flag("--webhook-service", "hooks")
        .flag("--shard", world.namespace());
    // It may not install the CRD on the shared control plane.
    world.grant(json!([]));
    host.spawn();
    let address =
        host.wait_for_log(json!({"message": "serving webhooks"}))["address"].as_str().unwrap().to_owned();

    let mut stream = std::net::TcpStream::connect(address).unwrap();

    // A connection that is served stays open for 30 s, while the host waits for a handshake.
    stream.set_read_timeout(Some(std::time::Duration::from_secs(20))).unwrap();
    assert_eq!(std::io::Read::read(&mut stream, &mut [0]).unwrap(), 0);
}
