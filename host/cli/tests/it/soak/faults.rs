//! What goes wrong. Each step sets one fault where the step's edits will bring the host, and many
//! last into later steps, so they overlap.

use std::time::{Duration, Instant};

use super::dice::Dice;
use super::stage::{PLUGINS, Stage};
use super::tally::Tally;
use super::workload::Area;
use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    HostKilled,
    HostRestarted,
    ApiServerKilled,
    EtcdKilled,
    Reload,
    WatchCut,
    /// Silent for some steps. It then goes on, is cut or expires.
    WatchStalled,
    /// Silent until the host gives it up.
    WatchDead,
    /// In a watch's stream, or as the answer to a watch or a list.
    Gone410,
    Conflict409,
    Throttled429,
    Error500,
    RequestDropped,
    ReplyLost,
    /// A 504, after which the write happens all the same.
    CommittedLate,
    NeutronError500,
    NeutronReplyLost,
}

/// How many of each are in every 80 steps.
const DECK: [(Fault, usize); 16] = [
    (Fault::HostKilled, 3),
    (Fault::HostRestarted, 1),
    (Fault::ApiServerKilled, 1),
    (Fault::EtcdKilled, 1),
    (Fault::Reload, 7),
    (Fault::WatchCut, 6),
    (Fault::WatchStalled, 12),
    (Fault::Gone410, 7),
    (Fault::Conflict409, 7),
    (Fault::Throttled429, 4),
    (Fault::Error500, 7),
    (Fault::RequestDropped, 3),
    (Fault::ReplyLost, 11),
    (Fault::CommittedLate, 4),
    (Fault::NeutronError500, 2),
    (Fault::NeutronReplyLost, 4),
];
/// A dead watch costs over a minute, so only a run of this length has one, as its last step.
const DEAD_WATCH_STEPS: usize = 400;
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
        let mut schedule = Vec::new();
        while schedule.len() < steps {
            let mut deck: Vec<Fault> = DECK.iter().flat_map(|(fault, count)| vec![*fault; *count]).collect();
            let mut dice = Dice::new(seed, "deck", schedule.len());
            dice.shuffle(&mut deck);
            // One of each kind comes first, so that a run shorter than the deck still has them all.
            let mut seen = Vec::new();
            let (firsts, rest): (Vec<Fault>, Vec<Fault>) = deck.into_iter().partition(|fault| {
                seen.push(*fault);
                seen.iter().filter(|other| *other == fault).count() == 1
            });
            let mut hand: Vec<Fault> = firsts.into_iter().chain(rest).take(steps - schedule.len()).collect();
            dice.shuffle(&mut hand);
            schedule.extend(hand);
        }
        if steps >= DEAD_WATCH_STEPS {
            schedule[steps - 1] = Fault::WatchDead;
        }
        Self { seed, schedule, rules: Vec::new(), endings: Vec::new(), tally: Tally::default() }
    }

    /// How long the host may take to notice the last of them.
    pub fn time_to_notice(&self) -> Duration {
        if self.schedule.contains(&Fault::WatchDead) { DEAD_WATCH_NOTICED } else { Duration::ZERO }
    }

    pub fn step(&mut self, stage: &mut Stage, step: usize, area: Area, mut edit: impl FnMut()) {
        self.end_those_due(stage, step);
        let (fault, dice) = (self.schedule[step], &mut Dice::new(self.seed, "fault", step));
        let count = dice.roll(2..=4);
        let mut edits = || (0..count).for_each(|_| edit());
        match fault {
            Fault::HostKilled | Fault::HostRestarted | Fault::ApiServerKilled | Fault::EtcdKilled => {
                self.end_process(stage, fault, dice, edits);
            }
            Fault::Reload => {
                edits();
                reload(stage, dice);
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

    /// Ends a process in the middle of the work that `edits` cause, and starts it again.
    fn end_process(&mut self, stage: &mut Stage, fault: Fault, dice: &mut Dice, mut edits: impl FnMut()) {
        // A host that has yet to start has no work to lose, and no handler for SIGTERM.
        stage.host.wait_until_ready();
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
