//! Makes doctests of the manual's Rust snippets.

#[doc = include_str!("../README.md")]
mod readme {}

#[doc = include_str!("../docs/admin-api.md")]
mod admin_api {}

#[doc = include_str!("../docs/customers.md")]
mod customers {}

#[doc = include_str!("../docs/dashboard.md")]
mod dashboard {}

#[doc = include_str!("../docs/fairness.md")]
mod fairness {}

#[doc = include_str!("../docs/fetched-keys.md")]
#[cfg(feature = "fetched")]
mod fetched_keys {}

#[doc = include_str!("../docs/forwarding.md")]
mod forwarding {}

#[doc = include_str!("../docs/operating.md")]
mod operating {}

#[doc = include_str!("../docs/own-queue.md")]
mod own_queue {}

#[doc = include_str!("../docs/providers.md")]
mod providers {}

#[doc = include_str!("../docs/receiving.md")]
mod receiving {}

#[doc = include_str!("../docs/redis.md")]
mod redis {}

#[doc = include_str!("../docs/sending.md")]
mod sending {}

#[doc = include_str!("../docs/service.md")]
mod service {}

#[doc = include_str!("../docs/stores.md")]
mod stores {}

#[doc = include_str!("../docs/testing.md")]
mod testing {}

#[doc = include_str!("../docs/without-the-facade.md")]
mod without_the_facade {}

#[doc = include_str!("../docs/writing-a-provider.md")]
mod writing_a_provider {}

#[doc = include_str!("../docs/writing-a-store.md")]
mod writing_a_store {}
