//! Runs webhook work on tokio until it succeeds.
