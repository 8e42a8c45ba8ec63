//! The HTTP side of webhook-kit: tower services that receive, and clients that send.
