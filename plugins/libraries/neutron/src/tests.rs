use tholepin_sdk::testing::FakeSnapshot;

use super::*;

fn answering(status: u16, body: impl ToString) -> Snapshot {
    let reply = Response::new(status, body.to_string());
    FakeSnapshot::new(json!({})).endpoint(ENDPOINT, move |_| reply.clone()).build().unwrap()
}

fn network(id: &str, description: &str, created_at: &str) -> Value {
    json!({"id": id, "name": "", "description": description, "admin_state_up": true, "created_at": created_at})
}

fn deletion(status: u16, body: impl ToString) -> Result<()> {
    let network: Network = from_value(network("a", "", "")).unwrap();
    Neutron(&answering(status, body)).delete(&network)
}

fn refusal(status: u16, word: &str) -> Failure {
    deletion(status, json!({"NeutronError": {"type": word, "message": "No."}})).unwrap_err()
}

#[test]
fn find_gives_only_matches_and_the_oldest_first_even_if_the_filter_is_ignored() {
    let all = [network("a", "mine", "2026"), network("b", "other", "2024"), network("c", "mine", "2025")];
    let snapshot = answering(200, json!({"networks": all}));
    let found: Vec<Network> = Neutron(&snapshot).find(&[("description", "mine")]).unwrap();
    assert_eq!(found.iter().map(Item::id).collect::<Vec<_>>(), ["c", "a"]);
}

#[test]
fn reply_of_another_service_is_never_an_empty_list() {
    for (status, body) in [(200, "{}"), (200, "[]"), (200, "<html>"), (404, "")] {
        assert!(Neutron(&answering(status, body)).find::<Network>(&[]).is_err(), "{status} {body}");
    }
}

#[test]
fn what_has_gone_counts_as_deleted() {
    assert_eq!(deletion(404, ""), Ok(()));
}

#[test]
fn refusal_has_neutrons_reason_and_is_retried_unless_the_request_is_wrong() {
    let message = "Neutron refused DELETE /v2.0/networks/a: No.";
    assert_eq!(refusal(400, "InvalidInput"), Failure::permanent(message).reason("InvalidInput"));
    assert_eq!(refusal(409, "OverQuota"), Failure::transient(message).reason("OverQuota"));
    assert_eq!(refusal(409, "NetworkInUse").retry_after, Some(IN_USE_DELAY));
}

#[test]
fn error_of_a_proxy_is_quoted() {
    let failure = deletion(502, "Bad Gateway").unwrap_err();
    assert_eq!(failure.reason.as_deref(), Some("NeutronUnavailable"));
    assert!(failure.message.ends_with("502: Bad Gateway"), "{failure}");
}
