//! What goes wrong. Each step sets one fault where the step's edits will bring the host, and many
//! last into later steps, so they overlap.

use std::time::{Duration, Instant};

use super::dice::Dice;
use super::schedule::{Fault, schedule};
use super::stage::{PLUGINS, Stage};
use super::tally::Tally;
use super::workload::{Area, Workload};
use crate::harness::*;

const DEAD_WATCH_NOTICED: Duration = Duration::from_secs(90);

/// The resources whose watches show an area's edits, and those that the host then writes.
fn resources(area: Area) -> (&'static [&'static str], &'static [&'static str]) {
    match area {
        Area::Apps => (&["appservices", "deployments"], &["deployments", "appservices/status"]),
        Area::Sets => (&["podsets", "pods", "pods"], &["pods", "pods", "podsets/status"]),
        Area::Networks => (&["networks"], &["networks/status", "*"]),
        Area::Pods => (&["pods", "networks"], &["pods", "pods/status"]),
        Area::Secrets => (&["secrets", "secrets", "namespaces"], &["secrets"]),
    }
}

/// What ends a fault that lasts.
enum Ending {
    Stall(Open, usize),
    Commit(Rule),
    Answer(Rule),
}

pub struct Faults {
    seed: u64,
    schedule: Vec<Fault>,
    rules: Vec<(Fault, Rule)>,
    /// Each with the step at which it is due.
    endings: Vec<(usize, Ending)>,
    tally: Tally,
}

impl Faults {
    pub fn new(seed: u64, steps: usize) -> Self {
        let schedule = schedule(seed, steps);
        Self { seed, schedule, rules: Vec::new(), endings: Vec::new(), tally: Tally::default() }
    }

    /// How long the host may take to notice the last of them.
    pub fn time_to_notice(&self) -> Duration {
        if self.schedule.contains(&Fault::WatchDead) { DEAD_WATCH_NOTICED } else { Duration::ZERO }
    }

    pub fn step(&mut self, stage: &mut Stage, workload: &mut Workload, step: usize) {
        let area = *Dice::new(self.seed, "area", step).pick(&Area::ALL);
        let seed = self.seed;
        let mut edit_dice = (0..).map(|edit| Dice::new(seed, &format!("edit {edit}"), step));
        self.end_those_due(stage, step);
        let (fault, dice) = (self.schedule[step], &mut Dice::new(self.seed, "fault", step));
        let count = dice.roll(2..=4);
        let mut edits = || (0..count).for_each(|_| workload.edit(area, &mut edit_dice.next().unwrap()));
        match fault {
            Fault::HostKilled | Fault::HostRestarted | Fault::ApiServerKilled | Fault::EtcdKilled => {
                self.end_process(stage, fault, dice, edits);
            }
            Fault::Reload => {
                edits();
                reload(stage, dice);
            }
            Fault::CompilerKilled => {
                self.wait_for_host(stage);
                edits();
                self.tally.add(fault, kill_a_compiler(stage));
            }
            Fault::Restore => {
                self.wait_for_host(stage);
                stage.host.kill();
                self.end_those_due(stage, usize::MAX);
                eventually("the requests of the host to end", || stage.requests_if_idle());
                self.tally.add(fault, workload.restore_secrets());
                stage.revive_host();
            }
            _ => {
                self.disturb(stage, step, area, dice);
                edits();
            }
        }
        if !dice.one_in(3) {
            breathe(stage, || false);
        }
    }

    /// Sets a fault for requests or watches.
    fn disturb(&mut self, stage: &Stage, step: usize, area: Area, dice: &mut Dice) {
        let (fault, api, neutron) = (self.schedule[step], &stage.api_proxy, &stage.neutron_proxy);
        let (watched, written) = resources(area);
        let (watched, written) = (*dice.pick(watched), *dice.pick(written));
        let (watches, times, due) = (api.watches(watched).now(), dice.roll(1..=2), step + dice.roll(1..=6));
        let writes = api.on("write", written).times(times);
        // Reads too: of discovery, of lists, and those that confirm a plan.
        let any = api.on(dice.pick::<&str>(&["write", "write", "get", "*"]), "*").times(times);
        let rule = match fault {
            Fault::WatchCut => return self.tally.add(fault, watches.cut()),
            Fault::WatchDead => return self.tally.add(fault, watches.stall()),
            Fault::WatchStalled => {
                self.tally.add(fault, watches.stall());
                return self.endings.push((due, Ending::Stall(watches, dice.roll(1..=3))));
            }
            Fault::Gone410 if dice.one_in(3) => {
                api.on(dice.pick::<&str>(&["watch", "list"]), "*").once().answer(410)
            }
            Fault::Gone410 => return self.tally.add(fault, watches.expire()),
            Fault::Conflict409 => writes.answer(409),
            Fault::Throttled429 => any.throttle(1),
            Fault::Error500 if dice.one_in(2) => writes.answer(500),
            Fault::Error500 => any.answer(500),
            Fault::ProxyNotFound404 => any.answer_as_proxy(404),
            Fault::RequestHung => return self.endings.push((due, Ending::Answer(any.hold()))),
            Fault::RequestDropped => any.disconnect(),
            Fault::ReplyLost => {
                // A lost reply is worst while the watch does not tell either.
                if dice.one_in(2) {
                    let watches = api.watches(written).now();
                    self.tally.add(Fault::WatchStalled, watches.stall());
                    self.endings.push((due, Ending::Stall(watches, dice.roll(1..=3))));
                }
                writes.lose_reply()
            }
            Fault::CommittedLate => {
                // A copy that lands after its source has gone is nobody's: docs/failures.md has that limit.
                let writes = if written == "secrets" { api.on("patch", written) } else { writes };
                return self.endings.push((due, Ending::Commit(writes.once().commit_late())));
            }
            Fault::NeutronError500 => neutron.on("*", "*").times(times).answer(500),
            Fault::NeutronReplyLost => neutron.on("write", "*").once().lose_reply(),
            _ => unreachable!("{fault:?} is not for a request or a watch"),
        };
        self.rules.push((fault, rule));
    }

    /// A host that has yet to start has no work to lose, and no handler for SIGTERM.
    fn wait_for_host(&mut self, stage: &Stage) {
        for (_, ending) in &self.endings {
            if let Ending::Answer(hung) = ending {
                hung.release();
            }
        }
        stage.host.wait_until_ready();
    }

    /// Ends a process in the middle of the work that `edits` cause, and starts it again.
    fn end_process(&mut self, stage: &mut Stage, fault: Fault, dice: &mut Dice, mut edits: impl FnMut()) {
        self.wait_for_host(stage);
        let proxy = if fault == Fault::HostKilled && dice.one_in(3) {
            &stage.neutron_proxy
        } else {
            &stage.api_proxy
        };
        let unanswered = proxy.on("write", "*").after(dice.roll(0..=2)).once().hold_reply();
        edits();
        breathe(stage, || !unanswered.hits().is_empty());
        self.tally.add(fault, 1);

        let plane = stage.world.plane();
        match fault {
            Fault::HostKilled => stage.host.kill(),
            Fault::HostRestarted => {
                unanswered.release();
                stage.host.stop();
            }
            _ => {
                plane.check().unwrap();
                let part = if fault == Fault::EtcdKilled { Part::Etcd } else { Part::ApiServer };
                plane.kill_part(part);
                unanswered.release();
                plane.start_part(part).unwrap();
                // The garbage collector is not under test, and would back off for up to 30 s.
                if part == Part::ApiServer {
                    plane.kill_part(Part::ControllerManager);
                    plane.start_part(Part::ControllerManager).unwrap();
                }
                return edits();
            }
        }
        unanswered.release();
        edits();
        self.end_those_due(stage, usize::MAX);
        stage.revive_host();
    }

    fn end_those_due(&mut self, stage: &mut Stage, step: usize) {
        for (_, ending) in self.endings.extract_if(.., |(due, _)| *due <= step) {
            match ending {
                Ending::Stall(watches, 1) => _ = watches.resume(),
                Ending::Stall(watches, 2) => self.tally.add(Fault::WatchCut, watches.cut()),
                Ending::Stall(watches, _) => self.tally.add(Fault::Gone410, watches.expire()),
                Ending::Answer(rule) => {
                    rule.release();
                    self.rules.push((Fault::RequestHung, rule));
                }
                Ending::Commit(rule) => {
                    rule.release();
                    self.rules.push((Fault::CommittedLate, rule));
                }
            }
        }
        for (_, rule) in self.rules.iter().filter(|(fault, _)| *fault == Fault::CommittedLate) {
            let creates = rule.hits().into_iter().filter(|call| call.verb == "apply");
            let creates = creates.filter(|call| call.body["metadata"]["uid"].is_null());
            stage.committed_late.extend(creates.map(|call| call.name));
        }
    }

    /// Ends every fault, and gives how many of them hit.
    pub fn stop(&mut self, stage: &mut Stage) -> Tally {
        // Ending the stall of a watch that has died since would bring it back.
        if self.schedule.contains(&Fault::WatchDead) {
            self.endings.retain(|(_, ending)| !matches!(ending, Ending::Stall(..)));
        }
        self.end_those_due(stage, usize::MAX);
        for (fault, rule) in self.rules.drain(..) {
            rule.release();
            self.tally.add(fault, rule.hits().len());
        }
        self.tally.add(Fault::Reload, reloads(&stage.log()));
        std::mem::take(&mut self.tally)
    }
}

/// Replaces a plugin by one that behaves the same: under other limits, or through the gate.
fn reload(stage: &Stage, dice: &mut Dice) {
    let name = *dice.pick(&PLUGINS);
    let (mut spec, mut module) = (stage.spec_of(name), Module::named(name));
    spec["limits"]["workers"] = dice.roll(1..=4).into();
    spec["limits"]["writesPerSecond"] = dice.roll(400..=600).into();
    match name {
        _ if dice.one_in(2) => {}
        "app-service" => spec["config"] = json!({"namePrefix": ""}),
        "network" => spec["config"] = json!({"resyncSeconds": 120}),
        // An empty custom section makes another module. Each costs a compilation, so only one has it.
        "replica-set" => module = Module::from_bytes([module.bytes(), b"\0\x05\x04soak"].concat()),
        "pod-watcher" => spec["config"] = json!({"labels": "!unwatched"}),
        _ => {}
    }
    stage.host.add(name, &module, spec);
}

/// Gives the host a module that it has never compiled, and kills the compiler at its work.
fn kill_a_compiler(stage: &Stage) -> usize {
    // Not from the seed: the cache of compiled modules outlasts a run.
    let (name, mark) = ("replica-set", rand::random::<u64>().to_string());
    let section = [&[0, mark.len() as u8 + 1, mark.len() as u8], mark.as_bytes()].concat();
    let module = Module::from_bytes([Module::named(name).bytes(), &section].concat());
    stage.host.add(name, &module, stage.spec_of(name));
    eventually("a compiler to kill", || Some(stage.host.kill_compilers()).filter(|killed| *killed > 0))
}

/// How often a version took over from another in the same process.
fn reloads(log: &str) -> usize {
    let (mut running, mut count) = (Vec::new(), 0);
    for line in log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        if line["message"] == "serving probes and metrics" {
            running.clear();
        } else if line["message"] == "plugin running" {
            count += usize::from(running.contains(&line["plugin"]));
            running.push(line["plugin"].clone());
        }
    }
    count
}

/// Lets the host work until its requests pause, so that a fault meets work and edits do not all
/// coalesce. It only sets the pace: no verdict depends on it.
fn breathe(stage: &Stage, is_enough: impl Fn() -> bool) {
    let (began, mut last) = (Instant::now(), None);
    while began.elapsed() < Duration::from_millis(400) && !is_enough() {
        let now = stage.requests_if_idle();
        if now.is_some() && now == last {
            return;
        }
        last = now;
        std::thread::sleep(Duration::from_millis(40));
    }
}
