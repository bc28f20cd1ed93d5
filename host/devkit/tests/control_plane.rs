//! The control plane is real, knows its users, and never outlives its owner.

use std::{
    env,
    net::{Ipv4Addr, TcpStream},
    path::Path,
    process::Command,
    thread,
    time::Duration,
};

use rustix::process::Signal;
use serde_json::{Value, json};
use tholepin_devkit::{
    control_plane::{ControlPlane, Options, Part, User, kubectl},
    disk,
    process::{self, Process, wait_until},
};

const PATIENCE: Duration = Duration::from_secs(600);

fn is_open(port: u16) -> bool {
    TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok()
}

fn who_am_i(kubeconfig: &Path) -> Value {
    let mut command = kubectl().unwrap().command();
    command.args(["auth", "whoami", "-o", "json"]).env("KUBECONFIG", kubeconfig);
    command.arg("--cache-dir").arg(kubeconfig.with_file_name("kubectl-cache"));
    let review: Value = serde_json::from_str(&process::run(&mut command).unwrap()).unwrap();
    let user = &review["status"]["userInfo"];
    json!([user["username"], user["groups"]])
}

#[test]
fn it_knows_its_users_survives_restarts_and_goes_when_dropped() {
    let options = Options { audit: true, token_users: vec![User::new("tina", &["a"])], ..Options::default() };
    // The thread that started it ends at once, as a test's does.
    let plane = thread::spawn(move || ControlPlane::start(&options)).join().unwrap().unwrap();

    let by_token = plane.kubeconfig(&plane.token("tina").unwrap()).unwrap();
    let by_certificate =
        plane.kubeconfig(&plane.certificate(&User::new("carl", &["a", "b"])).unwrap()).unwrap();
    assert_eq!(who_am_i(&by_token), json!(["tina", ["a", "system:authenticated"]]));
    assert_eq!(who_am_i(&by_certificate), json!(["carl", ["a", "b", "system:authenticated"]]));
    let audited = || Ok(disk::read_text(&plane.audit_log())?.contains(r#""username":"carl""#).then_some(()));
    wait_until("the audit log", PATIENCE, audited).unwrap();

    let account = "/api/v1/namespaces/default/serviceaccounts/default";
    let made = wait_until("the controller manager", PATIENCE, || plane.api().get(account)).unwrap();
    plane.kill_part(Part::ApiServer);
    plane.stop_part(Part::Etcd);
    assert!(plane.api().get(account).is_err());
    plane.start_part(Part::Etcd).unwrap();
    plane.start_part(Part::ApiServer).unwrap();
    assert_eq!(plane.api().get(account).unwrap(), Some(made));
    plane.check().unwrap();

    let (dir, port) = (plane.dir().to_owned(), plane.port());
    drop(plane);
    assert!(!dir.exists() && !is_open(port));
}

#[test]
fn it_goes_when_its_owner_is_killed() {
    // The test runs itself again, as the owner.
    if let Some(report) = env::var_os("OWNER_REPORT") {
        let plane = ControlPlane::start(&Options { controllers: Vec::new(), ..Options::default() }).unwrap();
        disk::write(Path::new(&report), json!([plane.dir(), plane.port()]).to_string()).unwrap();
        loop {
            thread::park();
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let report = folder.path().join("report");
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "it_goes_when_its_owner_is_killed"]).env("OWNER_REPORT", &report);
    let mut owner = Process::spawn(&mut command).unwrap();
    let reported = wait_until("the owner", PATIENCE, || {
        assert_eq!(owner.exit_status(), None);
        Ok(disk::read_text(&report).ok())
    });
    let (dir, port): (String, u16) = serde_json::from_str(&reported.unwrap()).unwrap();
    assert!(is_open(port));

    owner.signal(Signal::KILL);

    wait_until("it to go", PATIENCE, || Ok((!Path::new(&dir).exists() && !is_open(port)).then_some(())))
        .unwrap();
}
