//! Ready-made orders, for [`Source::order`](webhook_core::Source::order).
//!
//! Each names only types that carry the whole object and say nothing else. Payments, reminders and
//! all other types are never skipped.

use webhook_core::{Arrival, Order, Provider};

type Entry = (&'static str, &'static str, fn() -> Order);

/// Each order's provider and name.
const ALL: [Entry; 5] = [
    ("lemonsqueezy", "lemonsqueezy_subscriptions", lemonsqueezy_subscriptions),
    ("paddle", "paddle_subscriptions", paddle_subscriptions),
    ("shopify", "shopify_orders", shopify_orders),
    ("stripe", "stripe_customers", stripe_customers),
    ("stripe", "stripe_subscriptions", stripe_subscriptions),
];

/// The orders that fit this provider, each with the name of its function.
pub fn of(provider: &Provider) -> Vec<(&'static str, Order)> {
    let fitting = ALL.into_iter().filter(|(owner, ..)| *owner == provider.name());
    fitting.map(|(_, name, order)| (name, order())).collect()
}

/// Lemon Squeezy's `subscription_updated`, by the subscription's `updated_at`.
pub fn lemonsqueezy_subscriptions() -> Order {
    Order::by_pointers("/data/id", "/data/attributes/updated_at").types(["subscription_updated"])
}

/// Paddle's `subscription.updated`, by `occurred_at`. `subscription.created` is left out, because
/// it alone names the transaction that began the subscription.
pub fn paddle_subscriptions() -> Order {
    Order::by_pointers("/data/id", "/occurred_at").types(["subscription.updated"])
}

/// Shopify's `orders/updated` in JSON, by the order's `updated_at`.
pub fn shopify_orders() -> Order {
    Order::by_pointers("/id", "/updated_at").types(["orders/updated"])
}

/// Stripe's `customer.created`, `.updated` and `.deleted`.
pub fn stripe_customers() -> Order {
    stripe("customer")
}

/// Stripe's `customer.subscription.created`, `.updated` and `.deleted`. A reminder such as
/// `.trial_will_end` is left out, because no later snapshot makes up for it.
pub fn stripe_subscriptions() -> Order {
    stripe("customer.subscription")
}

/// Stripe's times are whole seconds. Within one, a creation is first and a deletion last, and two
/// updates stay tied.
fn stripe(object: &str) -> Order {
    let rank = |event: &Arrival| {
        let event_type = event.envelope.event_type.as_ref();
        match event_type.and_then(|name| name.as_str().rsplit('.').next()) {
            Some("created") => -1,
            Some("deleted") => 1,
            _ => 0,
        }
    };
    Order::by_pointers("/data/object/id", "/created")
        .types(["created", "updated", "deleted"].map(|change| format!("{object}.{change}")))
        .tie_breaker(rank)
}
