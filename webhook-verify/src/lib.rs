//! Sign and verify webhooks by each provider's rules.
