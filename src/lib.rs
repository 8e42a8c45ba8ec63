//! Receive and send webhooks safely.
