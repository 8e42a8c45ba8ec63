//! What an order skips, from the request to the handler.

use serde_json::json;
use webhook_core::{Event, Order, Verdict};
use webhook_testkit::TestRequest;
use webhook_verify::providers::catalogue;

use crate::support::*;

/// Sends Stripe's events about one object, each after the one before was handled. An event is its
/// type, account and time. The answer has the verdict of each that reached the handler.
async fn verdicts(types: &[&str], events: &[(&str, Option<&str>, u32)]) -> Vec<Option<Verdict>> {
    let order = Order::by_pointers("/data/object/id", "/created").types(types);
    let (receiver, store) = receiver(source_of("pay", &catalogue::stripe()).order(order).unwrap());
    let mut verdicts = Vec::new();
    for (id, (kind, account, created)) in events.iter().enumerate() {
        let body = json!({
            "id": id, "type": kind, "account": account, "created": created,
            "data": { "object": { "id": "monthly" } },
        });
        let request = sign_as(&catalogue::stripe(), SECRET, TestRequest::new(body.to_string()));
        assert_eq!(status(&receiver, &request).await, 200);
        verdicts.push(handled(&store, "pay").await.first().map(Event::verdict));
    }
    verdicts
}

#[tokio::test]
async fn a_payment_that_comes_after_a_newer_snapshot_is_handled() {
    let events = [
        ("invoice.updated", None, 101),
        ("invoice.paid", None, 100),
        ("invoice.updated", None, 99),
    ];
    assert_eq!(
        verdicts(&["invoice.updated"], &events).await,
        [Some(Verdict::Newer), Some(Verdict::Unordered), None]
    );
}

#[tokio::test]
async fn each_connected_account_has_its_own_versions_of_an_object() {
    let events = [(None, 9), (Some("acct_1"), 5), (Some("acct_2"), 3), (Some("acct_1"), 4)]
        .map(|(account, created)| ("plan.updated", account, created));
    let newer = Some(Verdict::Newer);
    assert_eq!(verdicts(&["plan.*"], &events).await, [newer, newer, newer, None]);
}
