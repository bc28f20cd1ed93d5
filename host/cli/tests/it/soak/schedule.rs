//! The kinds of fault, and which one each step of a run has.

use super::dice::Dice;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    HostKilled,
    HostRestarted,
    ApiServerKilled,
    EtcdKilled,
    Reload,
    /// In the middle of a reload.
    CompilerKilled,
    /// While no host runs, a mirrored Secret and its copies come back from a backup with new uids.
    Restore,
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
    /// From a proxy in front of the API server, with no Status.
    ProxyNotFound404,
    /// Unanswered for some steps.
    RequestHung,
    RequestDropped,
    ReplyLost,
    /// A 504, after which the write happens all the same.
    CommittedLate,
    NeutronError500,
    NeutronReplyLost,
}

/// How many of each are in every 90 steps.
const DECK: [(Fault, usize); 20] = [
    (Fault::HostKilled, 3),
    (Fault::HostRestarted, 1),
    (Fault::ApiServerKilled, 1),
    (Fault::EtcdKilled, 1),
    (Fault::Reload, 7),
    (Fault::CompilerKilled, 1),
    (Fault::Restore, 2),
    (Fault::ProxyNotFound404, 4),
    (Fault::RequestHung, 3),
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

pub fn schedule(seed: u64, steps: usize) -> Vec<Fault> {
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
    schedule
}
