//! Reloads leave nothing behind.

use std::fs;

use tholepin_sandbox::limits::CACHE_FILES;

use super::*;

/// Of the host's process.
#[derive(Clone, Copy, Debug)]
struct Holdings {
    handles: usize,
    /// Mappings of compiled modules.
    modules: usize,
    mappings: usize,
}

fn read_of(host: &Host, file: &str) -> String {
    fs::read_to_string(format!("/proc/{}/{file}", host.pid())).unwrap()
}

fn holdings(host: &Host) -> Holdings {
    let maps = read_of(host, "maps");
    Holdings {
        handles: fs::read_dir(format!("/proc/{}/fd", host.pid())).unwrap().count(),
        modules: maps
            .lines()
            .filter(|line| line.contains("/state/cache/") || line.contains("memfd:"))
            .count(),
        mappings: maps.lines().count(),
    }
}

/// Reloads a plugin that has an object, each time with another spec and every third with a new module.
fn assert_flat_over(reloads: usize) {
    // The sandbox's idle slots each keep their last module, so the count settles once all are used.
    const WARM_UP: usize = 60;
    let world = World::new();
    // The recorder fills up to its own bound, which would hide a leak in the measurements.
    let mut host = world.host().compiling_alone().flag("--recorder-size", "0");
    host.start();
    world.create(&thing("a", json!({})));
    let reload = |n: usize| {
        let module = tiny_module(&format!("(global i32 (i32.const {}))", n / 3), "");
        let controller =
            json!({"for": THING, "reads": [if n.is_multiple_of(2) { SECRET } else { CONFIG_MAP }]});
        let before = if n == 0 { 0 } else { host.reconciles("tiny/Thing") };
        host.add("tiny", &module, json!({"config": {"controllers": [controller]}}));
        host.wait_for_log(json!({"message": "plugin running"}));
        eventually("the new version to reconcile", || host.reconciles("tiny/Thing") > before);
    };
    let report = |n: usize| {
        let status = read_of(&host, "status");
        let resident = status.lines().filter(|line| line.starts_with("VmRSS") || line.starts_with("RssAnon"));
        eprintln!("after {n} reloads: {:?}, {:?}", holdings(&host), resident.collect::<Vec<_>>());
    };
    (0..WARM_UP).for_each(reload);
    report(WARM_UP);
    let early = holdings(&host);

    for n in WARM_UP..WARM_UP + reloads {
        reload(n);
        if (n + 1).is_multiple_of(250) {
            report(n + 1);
        }
    }

    // The margins are for threads and connections that come and go. Each is less than one for each reload.
    eventually(&format!("no more than {early:?}"), || {
        let late = holdings(&host);
        let flat = late.handles <= early.handles + 8
            && late.modules <= early.modules + 8
            && late.mappings <= early.mappings + 40;
        if flat { Ok(()) } else { Err(late) }
    });
    report(WARM_UP + reloads);
    assert_eq!(host.logged(json!({"message": "plugin running"})).len(), WARM_UP + reloads);
    let files = |folder: &str| fs::read_dir(host.state_dir().join(folder)).unwrap().count();
    // The version before the running one is kept for a rollback.
    eventually_eq(|| (files("plugins"), files("modules")), (1, 2));
    // Beside the unused ones: the running version's, the one that it replaced, and the key.
    assert!(files("cache") <= CACHE_FILES + 3, "{} files", files("cache"));
}

#[test]
fn sixty_reloads_leave_mappings_and_handles_flat() {
    assert_flat_over(60);
}

#[test]
#[ignore = "long"]
fn a_thousand_reloads_leave_mappings_and_handles_flat_and_the_state_folder_bounded() {
    assert_flat_over(1000);
}
