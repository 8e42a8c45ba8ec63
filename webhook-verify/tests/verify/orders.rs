use serde_json::{Value, json};
use webhook_core::{Order, Position};
use webhook_verify::{orders, providers};

use crate::support::{Sent, source};

fn place(name: &str, order: Order, body: &Value, header: (&str, &str)) -> Option<Position> {
    let sent = Sent::signed(name, body.to_string()).with(header.0, header.1);
    sent.events(&source(name).order(order).unwrap()).remove(0).position
}

#[test]
fn each_ready_made_order_places_its_snapshots_and_no_payment() {
    let time = "2026-03-01T09:30:00.000000Z";
    let event = |kind: &str| {
        json!({
            "id": 1, "type": kind, "event_type": kind, "meta": { "event_name": kind },
            "created": 1, "occurred_at": time, "updated_at": time,
            "data": { "id": 1, "object": { "id": 1 }, "attributes": { "updated_at": time } },
        })
    };
    for provider in providers::all() {
        for (name, order) in orders::of(&provider) {
            let kinds = match name {
                "lemonsqueezy_subscriptions" => {
                    ["subscription_updated", "subscription_payment_success"]
                }
                "paddle_subscriptions" => ["subscription.updated", "subscription.created"],
                "shopify_orders" => ["orders/updated", "orders/paid"],
                "stripe_customers" => ["customer.updated", "customer.subscription.updated"],
                "stripe_subscriptions" => {
                    ["customer.subscription.updated", "customer.subscription.trial_will_end"]
                }
                _ => panic!("{name} has no case"),
            };
            let [snapshot, other] = kinds.map(|kind| {
                place(provider.name(), order.clone(), &event(kind), ("X-Shopify-Topic", kind))
            });
            assert!(snapshot.unwrap().version.is_some() && other.is_none(), "{name}");
        }
    }
}

#[test]
fn within_a_second_stripe_creates_first_and_deletes_last() {
    let versions = ["created", "updated", "deleted"].map(|change| {
        let kind = format!("customer.subscription.{change}");
        let event = json!({ "type": kind, "created": 1, "data": { "object": { "id": "sub_1" } } });
        place("stripe", orders::stripe_subscriptions(), &event, ("X", "")).unwrap().version
    });
    assert!(versions.is_sorted_by(|a, b| a < b));
}

#[test]
fn an_object_belongs_to_its_account_and_environment() {
    for (name, place_of_scope) in [
        ("stripe", "account"),
        ("stripe", "context"),
        ("stripe", "livemode"),
        ("shopify", "X-Shopify-Shop-Domain"),
        ("shopify", "Shopify-Shop-Domain"),
        ("square", "merchant_id"),
        ("square", "square-environment"),
        ("slack", "team_id"),
        ("razorpay", "account_id"),
        ("linear", "organizationId"),
    ] {
        let [a, again, b] = ["a", "a", "b"].map(|value| {
            let event = json!({ "o": "monthly", "v": 1, place_of_scope: value });
            let order = Order::by_pointers("/o", "/v").types(["*"]);
            place(name, order, &event, (place_of_scope, value)).unwrap().version
        });
        assert!(a == again && a.partial_cmp(&b).is_none(), "{name} {place_of_scope}");
    }
}
