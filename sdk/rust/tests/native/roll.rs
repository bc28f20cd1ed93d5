//! Every standing that three children can have, checked against what a roll promises.

use super::*;

#[derive(Clone, Copy, Debug)]
struct Member {
    exists: bool,
    outdated: bool,
    ready: bool,
    terminating: bool,
}

impl Member {
    fn from_bits(bits: usize) -> Self {
        let bit = |place: usize| bits & 1 == 1 && (bits >> place) & 1 == 1;
        Self { exists: bit(0), outdated: bit(1), ready: bit(2), terminating: bit(3) }
    }

    fn serves(self) -> bool {
        self.ready && !self.terminating
    }
}

fn wanted(index: usize) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("web-{index}")}, "spec": {"image": "new"}})
}

fn roll(members: &[Member; 3]) -> (bool, Vec<Value>) {
    let mut fake = parent().child(pod("away", "web-0"));
    for (index, member) in members.iter().enumerate().filter(|(_, member)| member.exists) {
        let mut child = pod("home", &format!("web-{index}"));
        child["spec"] = json!({"image": if member.outdated { "old" } else { "new" }});
        child["status"] = json!({"ready": member.ready});
        child["metadata"]["deletionTimestamp"] = json!(member.terminating.then_some("2026-01-01T00:00:00Z"));
        fake = fake.child(child);
    }
    let mut plan = Plan::new();
    let ready = |pod: &Value| pod["status"]["ready"] == true;
    let done = plan.roll(&seen(fake), [0, 1, 2].map(wanted), ready, Strategy::Recreate).unwrap();
    (done, plan.actions())
}

#[test]
fn roll_replaces_one_at_a_time_and_never_takes_down_a_second() {
    for bits in 0..1 << 12 {
        let members = [0, 4, 8].map(|shift| Member::from_bits(bits >> shift));
        let (done, actions) = roll(&members);
        assert_eq!(actions.len(), 3);
        let (mut replaced, mut stale) = (Vec::<&Member>::new(), Vec::<&Member>::new());
        for (member, action) in members.iter().zip(&actions) {
            let is_written = action["options"]["strategy"] == "recreate";
            assert!(is_written || (member.outdated && action["keep"].is_object()), "{members:?}");
            stale.extend(member.outdated.then_some(member));
            replaced.extend((member.outdated && is_written).then_some(member));
        }

        let all_serve = members.iter().all(|member| member.serves());
        let can_move = stale.iter().any(|member| all_serve || !member.ready);
        assert_eq!(replaced.len(), usize::from(can_move), "{members:?}");
        assert!(replaced.iter().all(|member| all_serve || !member.ready), "{members:?}");
        assert_eq!(done, all_serve && stale.is_empty(), "{members:?}");
    }
}
